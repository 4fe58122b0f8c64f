// SPDX-License-Identifier: GPL-2.0-only
/*
 * The driver for a card that has none. A peer needs one: without it the card's IOMMU domain can be
 * replaced under its mappings, and no event tells of that.
 */
#include "core.h"

static int stub_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return pci_enable_device_mem(pdev);
}

static void stub_remove(struct pci_dev *pdev)
{
	pci_disable_device(pdev);
	/* The card's next driver may count on the default. */
	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(32));
}

struct pci_driver gpup2p_stub = {
	.name = KBUILD_MODNAME,
	.probe = stub_probe,
	.remove = stub_remove,
};

/* Leaves alone a card that has a driver, even one that got there a moment ago. */
int gpup2p_stub_bind(struct pci_dev *pdev)
{
	int ret = gpup2p_set_driver_override(pdev, gpup2p_stub.name);

	if (ret)
		return ret;
	ret = device_attach(&pdev->dev);
	gpup2p_set_driver_override(pdev, "");
	if (ret < 0)
		return ret;
	return ret ? 0 : -ENODEV;
}
