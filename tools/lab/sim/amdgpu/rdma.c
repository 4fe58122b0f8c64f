// SPDX-License-Identifier: GPL-2.0-only
/*
 * The amd_rdma interface, including the quirks of kfd_peerdirect.c in amdgpu-dkms, and the table of
 * GPU addresses that it searches.
 */
#include <linux/module.h>
#include <linux/sched/signal.h>

#include <drm/amd_rdma.h>
#include <sim_amdgpu.h>

#include "sim.h"

struct gpu_address {
	struct list_head link;
	struct drm_file *file;
	struct pid *process;
	struct sim_buffer *buffer;
	u64 start;
};

struct rdma_pin {
	struct amd_p2p_info info;
	struct sim_buffer *buffer;
	struct device *dev;
};

static LIST_HEAD(addresses);
static DEFINE_MUTEX(addresses_lock);

/*
 * Returns a buffer that overlaps the range, NULL if none does, or -ESRCH if the process has no
 * buffers at all.
 */
static struct gpu_address *find(struct pid *process, u64 address, u64 length)
{
	struct gpu_address *entry, *found = ERR_PTR(-ESRCH);

	list_for_each_entry(entry, &addresses, link) {
		if (entry->process != (process ?: task_tgid(current)))
			continue;
		if (address - entry->start < entry->buffer->tbo.base.size ||
		    entry->start - address < length)
			return entry;
		found = NULL;
	}
	return found;
}

static void forget(struct gpu_address *entry)
{
	list_del(&entry->link);
	drm_gem_object_put(&entry->buffer->tbo.base);
	put_pid(entry->process);
	kfree(entry);
}

int sim_address_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_amdgpu_address *arg = data;
	struct sim_buffer *buffer;
	struct gpu_address *entry;

	guard(mutex)(&addresses_lock);
	entry = find(NULL, arg->gpu_address, 1);
	if (arg->dmabuf < 0) {
		if (IS_ERR_OR_NULL(entry) || entry->file != file)
			return -ENOENT;
		forget(entry);
		return 0;
	}
	if (!IS_ERR_OR_NULL(entry))
		return -EEXIST;
	if (!arg->gpu_address || !PAGE_ALIGNED(arg->gpu_address))
		return -EINVAL;

	buffer = sim_buffer_of_fd(drm, arg->dmabuf);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	entry = kmalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry) {
		drm_gem_object_put(&buffer->tbo.base);
		return -ENOMEM;
	}
	entry->file = file;
	entry->process = get_pid(task_tgid(current));
	entry->buffer = buffer;
	entry->start = arg->gpu_address;
	list_add(&entry->link, &addresses);
	return 0;
}

void sim_forget_addresses(struct drm_device *drm, struct drm_file *file)
{
	struct gpu_address *entry, *next;

	guard(mutex)(&addresses_lock);
	list_for_each_entry_safe(entry, next, &addresses, link)
		if (entry->file == file)
			forget(entry);
}

/* Pins the whole buffer in its preferred domain, even if that is GTT, and maps only the range. */
static struct sg_table *pin_and_map(struct sim_buffer *buffer, u64 start, u64 end,
				    struct device *dev)
{
	struct dma_resv *resv = buffer->tbo.base.resv;
	struct sg_table *table;
	int err;

	dma_resv_lock(resv, NULL);
	err = sim_pin(buffer, buffer->domains);
	if (err) {
		table = ERR_PTR(err);
	} else {
		sim_wait_for_moves(resv);
		table = sim_map(buffer, start, end - start, dev, DMA_BIDIRECTIONAL);
		if (IS_ERR(table))
			ttm_bo_unpin(&buffer->tbo);
	}
	dma_resv_unlock(resv);
	return table;
}

/* @free_callback is never called: a reference keeps the buffer until put_pages(). */
static int get_pages(u64 address, u64 length, struct pid *pid, struct device *dev,
		     struct amd_p2p_info **result, void (*free_callback)(void *), void *client)
{
	struct gpu_address *entry;
	struct rdma_pin *pin;
	u64 start, end;
	int err;

	guard(mutex)(&addresses_lock);
	entry = find(pid, address, length);
	/* For an unknown address, return 0 and leave the result unset. */
	if (IS_ERR_OR_NULL(entry))
		return PTR_ERR_OR_ZERO(entry);
	if (WARN(address < entry->start, "amdgpu-dkms would spin on a negative offset\n"))
		return -EIO;
	start = address - entry->start;
	if (!length || length > entry->buffer->tbo.base.size - start)
		return -EFAULT;
	end = PAGE_ALIGN(start + length);

	pin = kzalloc(sizeof(*pin), GFP_KERNEL);
	if (!pin)
		return -ENOMEM;
	pin->info.pages = pin_and_map(entry->buffer, start & PAGE_MASK, end, dev);
	err = PTR_ERR_OR_ZERO(pin->info.pages);
	if (err) {
		kfree(pin);
		return err;
	}
	pin->info.va = address;
	pin->info.size = length;
	pin->info.pid = pid;
	pin->buffer = entry->buffer;
	pin->dev = dev;
	drm_gem_object_get(&pin->buffer->tbo.base);
	drm_dev_get(pin->buffer->tbo.base.dev);
	*result = &pin->info;
	return 0;
}

static int put_pages(struct amd_p2p_info **info)
{
	struct rdma_pin *pin = container_of(*info, struct rdma_pin, info);
	struct ttm_buffer_object *tbo = &pin->buffer->tbo;
	struct drm_device *drm = tbo->base.dev;

	sim_unmap(pin->info.pages, pin->dev, DMA_BIDIRECTIONAL);
	dma_resv_lock(tbo->base.resv, NULL);
	ttm_bo_unpin(tbo);
	dma_resv_unlock(tbo->base.resv);
	drm_gem_object_put(&tbo->base);
	drm_dev_put(drm);
	kfree(pin);
	*info = NULL;
	return 0;
}

static int is_gpu_address(u64 address, struct pid *pid)
{
	guard(mutex)(&addresses_lock);
	return !IS_ERR_OR_NULL(find(pid, address, 1));
}

static int get_page_size(u64 address, u64 length, struct pid *pid, unsigned long *page_size)
{
	*page_size = PAGE_SIZE;
	return 0;
}

static const struct amd_rdma_interface rdma_interface = {
	.get_pages = get_pages,
	.put_pages = put_pages,
	.is_gpu_address = is_gpu_address,
	.get_page_size = get_page_size,
};

int amdkfd_query_rdma_interface(const struct amd_rdma_interface **rdma)
{
	*rdma = &rdma_interface;
	return 0;
}
/* Like the real symbol, this is not GPL-only, so symbol_get() rejects it. */
EXPORT_SYMBOL(amdkfd_query_rdma_interface);
