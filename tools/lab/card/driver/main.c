// SPDX-License-Identifier: GPL-2.0-only
/* Probe, remove and power management, registration with gpup2p, and the stop callback. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "labcard.h"

static unsigned int dma_bits = 64;
module_param(dma_bits, uint, 0644);
MODULE_PARM_DESC(dma_bits, "Width of the DMA mask, 24 to 64; read when the card is bound");

static bool interrupts = true;
module_param(interrupts, bool, 0644);
MODULE_PARM_DESC(interrupts, "Wake waiters after each marker write; read when the card is bound");

/* Taking the lock also waits for any transfer that an ioctl has started. */
static void labcard_stop(void *data, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	struct labcard *card = data;

	mutex_lock(&card->lock);
	if (labcard_stream_uses(card, pin)) {
		labcard_stream_stop(card);
	} else if (labcard_stream_is_unchecked(card)) {
		/* The stream may be writing to this pin, or it may be another program's. */
		labcard_stream_stop(card);
		gpup2p_peer_stopped_all(card->peer);
	}
	card->stops++;
	card->stop_reason = reason;
	mutex_unlock(&card->lock);
}

static const struct gpup2p_peer_ops labcard_waking_ops = {
	.stop = labcard_stop,
	.interrupts = true,
};

static const struct gpup2p_peer_ops labcard_polled_ops = {
	.stop = labcard_stop,
};

/* Takes card->lock, unless the card has been removed. */
int labcard_lock(struct labcard *card)
{
	mutex_lock(&card->lock);
	if (card->peer)
		return 0;
	mutex_unlock(&card->lock);
	return -ENODEV;
}

static void labcard_free(struct kref *ref)
{
	kfree(container_of(ref, struct labcard, ref));
}

void labcard_put(struct labcard *card)
{
	kref_put(&card->ref, labcard_free);
}

static int labcard_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	unsigned int bits = READ_ONCE(dma_bits);
	struct labcard *card;
	int err;

	if (bits < 24 || bits > 64)
		return dev_err_probe(&pdev->dev, -EINVAL, "dma_bits must be 24 to 64\n");
	err = pcim_enable_device(pdev);
	if (err)
		return err;
	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(bits));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, SZ_2G);

	card = kzalloc(sizeof(*card), GFP_KERNEL);
	if (!card)
		return -ENOMEM;
	kref_init(&card->ref);
	mutex_init(&card->lock);
	card->pdev = pdev;
	card->wakes = READ_ONCE(interrupts);
	pci_set_drvdata(pdev, card);

	card->queue = alloc_ordered_workqueue("labcard", 0);
	if (!card->queue) {
		err = -ENOMEM;
		goto put_card;
	}
	card->engine = labcard_engine_create(pdev, &card->disk_size);
	err = PTR_ERR_OR_ZERO(card->engine);
	if (err)
		goto destroy_queue;

	card->peer = gpup2p_peer_register(pdev, card->wakes ? &labcard_waking_ops :
							      &labcard_polled_ops, card);
	err = PTR_ERR_OR_ZERO(card->peer);
	if (err)
		goto disable_engine;
	/* This BAR is plain memory: no write to it can start DMA. */
	err = gpup2p_peer_add_window(card->peer, LABCARD_WINDOW_BAR, 0,
				     pci_resource_len(pdev, LABCARD_WINDOW_BAR));
	if (err)
		goto unregister_peer;

	card->misc.minor = MISC_DYNAMIC_MINOR;
	card->misc.name = "labcard";
	card->misc.fops = &labcard_fops;
	card->misc.parent = &pdev->dev;
	err = misc_register(&card->misc);
	if (err)
		goto unregister_peer;
	return 0;

unregister_peer:
	gpup2p_peer_unregister(card->peer);
disable_engine:
	labcard_engine_disable(card->engine);
destroy_queue:
	destroy_workqueue(card->queue);
put_card:
	labcard_put(card);
	return err;
}

static void labcard_remove(struct pci_dev *pdev)
{
	struct labcard *card = pci_get_drvdata(pdev);
	struct gpup2p_peer *peer = card->peer;

	misc_deregister(&card->misc);

	mutex_lock(&card->lock);
	labcard_stream_free(card);
	card->peer = NULL;
	mutex_unlock(&card->lock);

	/*
	 * Stop interrupts before unregistering. Do not hold the lock: the stop callback takes it.
	 */
	labcard_engine_disable(card->engine);
	gpup2p_peer_unregister(peer);

	destroy_workqueue(card->queue);
	labcard_put(card);
}

static int labcard_suspend(struct device *dev)
{
	struct labcard *card = dev_get_drvdata(dev);

	mutex_lock(&card->lock);
	labcard_stream_stop(card);
	labcard_engine_disable(card->engine);
	mutex_unlock(&card->lock);
	return 0;
}

static int labcard_resume(struct device *dev)
{
	struct labcard *card = dev_get_drvdata(dev);

	return labcard_engine_enable(card->engine);
}

static const struct dev_pm_ops labcard_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(labcard_suspend, labcard_resume)
};

/* QEMU's NVMe controller. There is no module alias, so the driver is never loaded automatically. */
static const struct pci_device_id labcard_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, 0x0010) },
	{}
};

static struct pci_driver labcard_driver = {
	.name = "labcard",
	.id_table = labcard_ids,
	.probe = labcard_probe,
	.remove = labcard_remove,
	.driver.pm = pm_sleep_ptr(&labcard_pm_ops),
};
module_pci_driver(labcard_driver);

MODULE_DESCRIPTION("Sample capture card driver for gpup2p");
MODULE_LICENSE("GPL");
