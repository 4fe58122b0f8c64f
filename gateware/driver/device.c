// SPDX-License-Identifier: GPL-2.0-only
/* The PCI driver and the device file of a card whose BAR 0 begins with the ring writer. */
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "writer.h"

static void writer_free(struct kref *ref)
{
	kfree(container_of(ref, struct writer, ref));
}

static struct writer *writer_of(struct file *file)
{
	return container_of(file->private_data, struct writer, misc);
}

static int ioctl_start(struct file *file, void __user *user)
{
	struct writer *writer = writer_of(file);
	struct p2pw_start arg;
	u64 *slots;
	int ret;

	if (copy_from_user(&arg, user, sizeof(arg)))
		return -EFAULT;
	if (!arg.slot_count || arg.slot_count > WRITER_MAX_SLOTS)
		return -EINVAL;
	slots = memdup_user(u64_to_user_ptr(arg.slots), arg.slot_count * sizeof(*slots));
	if (IS_ERR(slots))
		return PTR_ERR(slots);

	mutex_lock(&writer->lock);
	ret = writer->registers ? writer_start(writer, &arg, slots, file) : -ENODEV;
	mutex_unlock(&writer->lock);
	kfree(slots);
	return ret;
}

static int ioctl_stop(struct file *file)
{
	struct writer *writer = writer_of(file);

	mutex_lock(&writer->lock);
	if (writer->owner == file)
		writer_stop(writer);
	mutex_unlock(&writer->lock);
	return 0;
}

static int ioctl_status(struct writer *writer, void __user *user)
{
	struct p2pw_status arg = {};
	int ret = -ENODEV;

	mutex_lock(&writer->lock);
	if (writer->registers) {
		arg.credit_register = writer_credit_register(writer);
		arg.features = readl(writer->registers + P2PW_FEATURES);
		arg.status = readl(writer->registers + P2PW_STATUS);
		arg.frames = readl(writer->registers + P2PW_FRAMES);
		arg.dropped = readl(writer->registers + P2PW_DROPPED);
		arg.truncated = readl(writer->registers + P2PW_TRUNCATED);
		ret = 0;
	}
	mutex_unlock(&writer->lock);
	if (!ret && copy_to_user(user, &arg, sizeof(arg)))
		return -EFAULT;
	return ret;
}

static long writer_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	switch (command) {
	case P2PW_IOC_START:
		return ioctl_start(file, (void __user *)arg);
	case P2PW_IOC_STOP:
		return ioctl_stop(file);
	case P2PW_IOC_STATUS:
		return ioctl_status(writer_of(file), (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static int writer_open(struct inode *inode, struct file *file)
{
	kref_get(&writer_of(file)->ref);
	return nonseekable_open(inode, file);
}

static int writer_release(struct inode *inode, struct file *file)
{
	ioctl_stop(file);
	kref_put(&writer_of(file)->ref, writer_free);
	return 0;
}

static const struct file_operations writer_fops = {
	.owner = THIS_MODULE,
	.open = writer_open,
	.release = writer_release,
	.unlocked_ioctl = writer_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static void stop_callback(void *data, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	struct writer *writer = data;
	unsigned int i;

	mutex_lock(&writer->lock);
	for (i = 0; i < writer->pin_count; i++) {
		if (writer->pins[i] == pin)
			writer_stop(writer);
	}
	mutex_unlock(&writer->lock);
}

static const struct gpup2p_peer_ops writer_ops = { .stop = stop_callback, .interrupts = true };

static irqreturn_t writer_interrupt(int irq, void *data)
{
	struct writer *writer = data;

	gpup2p_peer_wake(writer->peer);
	return IRQ_HANDLED;
}

static int set_up_card(struct writer *writer)
{
	struct pci_dev *pdev = writer->pdev;
	int ret = pcim_enable_device(pdev);

	ret = ret ?: dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	if (pci_resource_len(pdev, 0) < P2PW_BAR_SIZE)
		return dev_err_probe(&pdev->dev, -ENODEV, "BAR 0 is too small\n");
	writer->registers = pcim_iomap(pdev, 0, P2PW_BAR_SIZE);
	if (!writer->registers)
		return -ENOMEM;
	if (readl(writer->registers + P2PW_ID) != P2PW_ID_VALUE)
		return dev_err_probe(&pdev->dev, -ENODEV, "BAR 0 has no ring writer\n");

	/* A core that an earlier user left running must not get bus mastering back. */
	writel(P2PW_CONTROL_HALT, writer->registers + P2PW_CONTROL);
	/*
	 * Some PCIe cores set these attributes on every write. The marker could then pass the data,
	 * or stay hidden behind a line in the GPU's cache.
	 */
	pcie_capability_clear_word(pdev, PCI_EXP_DEVCTL,
				   PCI_EXP_DEVCTL_RELAX_EN | PCI_EXP_DEVCTL_NOSNOOP_EN);
	pci_set_master(pdev);
	ret = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSI | PCI_IRQ_MSIX);
	return ret < 0 ? dev_err_probe(&pdev->dev, ret, "the card needs MSI or MSI-X\n") : 0;
}

static int writer_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct writer *writer = kzalloc(sizeof(*writer), GFP_KERNEL);
	int ret;

	if (!writer)
		return -ENOMEM;
	kref_init(&writer->ref);
	mutex_init(&writer->lock);
	INIT_WORK(&writer->relay, writer_relay);
	writer->pdev = pdev;
	pci_set_drvdata(pdev, writer);
	ret = set_up_card(writer);
	if (ret)
		goto free;

	writer->peer = gpup2p_peer_register(pdev, &writer_ops, writer);
	ret = PTR_ERR_OR_ZERO(writer->peer);
	if (ret)
		goto free;
	ret = gpup2p_peer_add_window(writer->peer, 0, P2PW_CREDIT, PAGE_SIZE);
	ret = ret ?: pci_request_irq(pdev, 0, writer_interrupt, NULL, writer, KBUILD_MODNAME);
	if (ret)
		goto unregister;

	snprintf(writer->name, sizeof(writer->name), KBUILD_MODNAME "-%s", pci_name(pdev));
	snprintf(writer->nodename, sizeof(writer->nodename), KBUILD_MODNAME "/%s", pci_name(pdev));
	writer->misc = (struct miscdevice){ .minor = MISC_DYNAMIC_MINOR, .name = writer->name,
					    .nodename = writer->nodename, .fops = &writer_fops,
					    .parent = &pdev->dev };
	ret = misc_register(&writer->misc);
	if (!ret)
		return 0;

	pci_free_irq(pdev, 0, writer);
unregister:
	gpup2p_peer_unregister(writer->peer);
free:
	kfree(writer);
	return ret;
}

static void writer_remove(struct pci_dev *pdev)
{
	struct writer *writer = pci_get_drvdata(pdev);

	misc_deregister(&writer->misc);
	mutex_lock(&writer->lock);
	writer_stop(writer);
	writer->registers = NULL;
	mutex_unlock(&writer->lock);

	pci_free_irq(pdev, 0, writer);
	gpup2p_peer_unregister(writer->peer);
	kref_put(&writer->ref, writer_free);
}

/* The lab's card. Add your own IDs here, or write them to the driver's new_id file in sysfs. */
static const struct pci_device_id writer_ids[] = { { PCI_DEVICE(0x1234, 0x5032) }, {} };
MODULE_DEVICE_TABLE(pci, writer_ids);

static struct pci_driver writer_driver = {
	.name = KBUILD_MODNAME,
	.id_table = writer_ids,
	.probe = writer_probe,
	.remove = writer_remove,
};
module_pci_driver(writer_driver);

MODULE_DESCRIPTION("Driver for gpup2p's ring writer");
MODULE_LICENSE("GPL");
