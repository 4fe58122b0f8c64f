// SPDX-License-Identifier: GPL-2.0-only
/* Queries about a PCI device: its address, its IOMMU domain and its DMA limit. */
#include <linux/iommu.h>

#include "core.h"

struct gpup2p_pci_address gpup2p_pci_address(const struct pci_dev *pdev)
{
	return (struct gpup2p_pci_address){
		.domain = pci_domain_nr(pdev->bus),
		.bus = pdev->bus->number,
		.devfn = pdev->devfn,
	};
}

/* Returns the IOMMU domain that translates the card's DMA, or NULL if DMA is not translated. */
struct iommu_domain *gpup2p_dma_domain(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);

	return domain && iommu_is_dma_domain(domain) ? domain : NULL;
}

u64 gpup2p_dma_limit(struct pci_dev *pdev)
{
	return min_not_zero(dma_get_mask(&pdev->dev), pdev->dev.bus_dma_limit);
}
