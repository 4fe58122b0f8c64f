// SPDX-License-Identifier: GPL-2.0-only
/* Queries about a PCI device: its address, its IOMMU domain, its power and its ability to do DMA. */
#include <linux/iommu.h>
#include <linux/pm_runtime.h>

#include "core/dma/dma.h"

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

bool gpup2p_is_bus_master(struct pci_dev *pdev)
{
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	return command & PCI_COMMAND_MASTER;
}

/* Drops a runtime PM reference. */
void gpup2p_gpu_allow_sleep(struct pci_dev *gpu)
{
	pm_runtime_mark_last_busy(&gpu->dev);
	pm_runtime_put_autosuspend(&gpu->dev);
}

/*
 * In lazy mode the DMA API only queues the flush that follows an unmap, so a late write would still
 * succeed. Returns whether the IOMMU may be in that mode.
 *
 * Intel's driver in Linux 5.10 cannot flush a whole domain. That is safe, because only the dmabuf
 * route, which is absent there, has the DMA API map a pin. iommu_unmap() always flushes.
 */
bool gpup2p_flush_lazy_iotlb(struct pci_dev *pdev)
{
	struct iommu_domain *domain = gpup2p_dma_domain(pdev);

	if (!domain || !gpup2p_domain_may_be_lazy(domain))
		return false;
	iommu_flush_iotlb_all(domain);
	return true;
}
