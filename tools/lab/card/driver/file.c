// SPDX-License-Identifier: GPL-2.0-only
/* The file operations of /dev/labcard. User memory is never accessed under card->lock. */
#include <linux/fs.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "labcard.h"

/* Runs one job, holding the target's pin until it completes. @target is its data or its marker. */
static int run_once(struct labcard *card, const struct labcard_target_arg *arg, u64 length,
		    struct labcard_target *target, struct labcard_job *job)
{
	int err = labcard_lock(card);

	if (err)
		return err;
	err = labcard_target_get(card, arg, length, target);
	if (!err) {
		job->peer = card->wakes ? card->peer : NULL;
		err = labcard_engine_run(card->engine, job);
		labcard_target_put(target);
	}
	mutex_unlock(&card->lock);
	return err;
}

static int ioctl_transfer(struct labcard *card, void __user *user)
{
	struct labcard_transfer_arg arg;
	struct labcard_target target;
	struct labcard_job job = { .data = &target };

	if (copy_from_user(&arg, user, sizeof(arg)))
		return -EFAULT;
	if (arg.flags & ~LABCARD_PLAYOUT || arg.reserved)
		return -EINVAL;
	if (!labcard_on_disk(card, arg.disk_offset, arg.length))
		return -ENXIO;
	job.disk_offset = arg.disk_offset;
	job.length = arg.length;
	job.playout = arg.flags & LABCARD_PLAYOUT;
	return run_once(card, &arg.target, arg.length, &target, &job);
}

static int ioctl_signal(struct labcard *card, void __user *user)
{
	struct labcard_signal_arg arg;
	struct labcard_target target;
	struct labcard_job job = { .marker = &target };

	if (copy_from_user(&arg, user, sizeof(arg)))
		return -EFAULT;
	if (arg.reserved)
		return -EINVAL;
	job.value = arg.value;
	return run_once(card, &arg.marker, LABCARD_BLOCK, &target, &job);
}

static int ioctl_start(struct labcard *card, void __user *user)
{
	struct labcard_target_arg *slots;
	struct labcard_stream_arg arg;
	int err;

	if (copy_from_user(&arg, user, sizeof(arg)))
		return -EFAULT;
	if (!arg.slot_count || arg.slot_count > LABCARD_MAX_SLOTS)
		return -EINVAL;
	slots = memdup_user(u64_to_user_ptr(arg.slots), arg.slot_count * sizeof(*slots));
	if (IS_ERR(slots))
		return PTR_ERR(slots);

	err = labcard_lock(card);
	if (!err) {
		err = labcard_stream_start(card, &arg, slots);
		mutex_unlock(&card->lock);
	}
	kfree(slots);
	return err;
}

static int ioctl_stop(struct labcard *card)
{
	mutex_lock(&card->lock);
	labcard_stream_stop(card);
	mutex_unlock(&card->lock);
	return 0;
}

/* Unlike most ioctls, this still works after the card has been removed. */
static int ioctl_status(struct labcard *card, void __user *user)
{
	struct labcard_status_arg status = { .disk_size = card->disk_size };

	mutex_lock(&card->lock);
	if (card->peer) {
		status.window_address = pci_resource_start(card->pdev, LABCARD_WINDOW_BAR);
		status.window_size = pci_resource_len(card->pdev, LABCARD_WINDOW_BAR);
	}
	status.stops = card->stops;
	status.stop_reason = card->stop_reason;
	labcard_stream_status(card, &status);
	mutex_unlock(&card->lock);
	return copy_to_user(user, &status, sizeof(status)) ? -EFAULT : 0;
}

static int read_window(struct labcard *card, u64 address, void *buffer, size_t length)
{
	void __iomem *window;
	int err = labcard_lock(card);

	if (err)
		return err;
	window = labcard_map_window(card, address, length);
	if (window) {
		memcpy_fromio(buffer, window, length);
		iounmap(window);
	}
	mutex_unlock(&card->lock);
	return window ? 0 : -ERANGE;
}

static int ioctl_peek(struct labcard *card, void __user *user)
{
	struct labcard_peek_arg arg;
	void *buffer;
	int err;

	if (copy_from_user(&arg, user, sizeof(arg)))
		return -EFAULT;
	if (arg.length > PAGE_SIZE)
		return -EINVAL;
	buffer = kmalloc(PAGE_SIZE, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	err = read_window(card, arg.address, buffer, arg.length);
	if (!err && copy_to_user(u64_to_user_ptr(arg.buffer), buffer, arg.length))
		err = -EFAULT;
	kfree(buffer);
	return err;
}

static long labcard_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct labcard *card = file->private_data;
	void __user *user = (void __user *)argument;

	switch (command) {
	case LABCARD_IOC_TRANSFER:
		return ioctl_transfer(card, user);
	case LABCARD_IOC_SIGNAL:
		return ioctl_signal(card, user);
	case LABCARD_IOC_START:
		return ioctl_start(card, user);
	case LABCARD_IOC_STOP:
		return ioctl_stop(card);
	case LABCARD_IOC_STATUS:
		return ioctl_status(card, user);
	case LABCARD_IOC_PEEK:
		return ioctl_peek(card, user);
	default:
		return -ENOTTY;
	}
}

static ssize_t copy_disk(struct labcard *card, void *buffer, size_t length, loff_t position,
			 bool to_disk)
{
	int err;

	if (!labcard_on_disk(card, position, length))
		return -ENXIO;
	err = labcard_lock(card);
	if (err)
		return err;
	err = labcard_engine_copy(card->engine, buffer, position, length, to_disk);
	mutex_unlock(&card->lock);
	return err ?: length;
}

static ssize_t labcard_read(struct file *file, char __user *user, size_t length, loff_t *position)
{
	struct labcard *card = file->private_data;
	void *buffer;
	ssize_t done;

	if (!length || *position >= card->disk_size)
		return 0;
	length = min3((u64)length, (u64)LABCARD_BOUNCE_SIZE, card->disk_size - *position);
	buffer = kvmalloc(length, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	done = copy_disk(card, buffer, length, *position, false);
	if (done > 0 && copy_to_user(user, buffer, length))
		done = -EFAULT;
	if (done > 0)
		*position += done;
	kvfree(buffer);
	return done;
}

static ssize_t labcard_write(struct file *file, const char __user *user, size_t length,
			     loff_t *position)
{
	void *buffer;
	ssize_t done;

	length = min_t(size_t, length, LABCARD_BOUNCE_SIZE);
	buffer = vmemdup_user(user, length);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	done = copy_disk(file->private_data, buffer, length, *position, true);
	if (done > 0)
		*position += done;
	kvfree(buffer);
	return done;
}

/* misc_deregister() waits for this function, so the card cannot have been freed. */
static int labcard_open(struct inode *inode, struct file *file)
{
	struct labcard *card = container_of(file->private_data, struct labcard, misc);

	kref_get(&card->ref);
	file->private_data = card;
	return 0;
}

static int labcard_release(struct inode *inode, struct file *file)
{
	labcard_put(file->private_data);
	return 0;
}

const struct file_operations labcard_fops = {
	.owner = THIS_MODULE,
	.open = labcard_open,
	.release = labcard_release,
	.llseek = default_llseek,
	.read = labcard_read,
	.write = labcard_write,
	.unlocked_ioctl = labcard_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
