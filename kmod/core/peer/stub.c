// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stub PCI driver for a card that has no driver. A peer must have a bound driver: otherwise its
 * IOMMU domain can be replaced, without any notification, while DMA mappings exist.
 */
#include "core/peer/peer.h"

static int stub_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return pci_enable_device_mem(pdev);
}

static void stub_remove(struct pci_dev *pdev)
{
	pci_disable_device(pdev);
	/* The card's next driver may rely on the default DMA mask. */
	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(32));
}

struct pci_driver gpup2p_stub = {
	.name = KBUILD_MODNAME,
	.probe = stub_probe,
	.remove = stub_remove,
};

/* Does not unbind another driver, even one that bound to the card just before this call. */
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
