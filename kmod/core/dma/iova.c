// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reserves ranges of a card's IOMMU address space, and maps memory at chosen addresses within them.
 * The DMA API's ordinary mapping calls cannot be used for pins, because they hand out a freed
 * address again at once, and place mappings side by side.
 */
#include <linux/ioport.h>

#include "core/dma/dma.h"

#ifdef HAVE_DMA_IOVA_MMIO

static unsigned long attrs_of(const struct gpup2p_span *span)
{
	return DMA_ATTR_SKIP_CPU_SYNC | (span->mmio ? DMA_ATTR_MMIO : 0);
}

int gpup2p_iova_reserve(struct pci_dev *pdev, struct gpup2p_iova *iova, u64 size)
{
	if (!dma_iova_try_alloc(&pdev->dev, &iova->state, 0, size))
		return -ENOSPC;
	iova->start = iova->state.addr;
	iova->size = size;
	return 0;
}

int gpup2p_iova_free(struct pci_dev *pdev, struct gpup2p_iova *iova)
{
	dma_iova_free(&pdev->dev, &iova->state);
	return 0;
}

static int link_range(struct pci_dev *pdev, struct gpup2p_iova *iova,
		      const struct gpup2p_span *span, u64 done, const struct gpup2p_segment *range)
{
	return dma_iova_link(&pdev->dev, &iova->state, range->address,
			     span->start - iova->start + done, range->length, DMA_BIDIRECTIONAL,
			     attrs_of(span));
}

static int commit(struct pci_dev *pdev, struct gpup2p_iova *iova, const struct gpup2p_span *span)
{
	return dma_iova_sync(&pdev->dev, &iova->state, span->start - iova->start, span->length);
}

/* Unmaps the first @length bytes of @span, and flushes the IOTLB. */
void gpup2p_iova_unlink(struct pci_dev *pdev, struct gpup2p_iova *iova,
			const struct gpup2p_span *span, u64 length)
{
	dma_iova_unlink(&pdev->dev, &iova->state, span->start - iova->start, length,
			DMA_BIDIRECTIONAL, attrs_of(span));
}

#else

/*
 * Before Linux 6.18, the DMA API reserves addresses only as part of a mapping. So we make one, and
 * clear its page table entries through the IOMMU API. They are restored just before the mapping is
 * removed, because the DMA API WARNs if they are missing. For those two moments, the card can read
 * the mapping's target, which is therefore a hole in the physical address space.
 */
static int find_placeholder(struct gpup2p_iova *iova)
{
	u64 top = min_t(u64, iomem_resource.end, BIT_ULL(52) - 1) + 1;
	u64 step = max_t(u64, roundup_pow_of_two(iova->size), top / 1024);

	for (; top > step; top -= step) {
		iova->placeholder = top - step;
		if (region_intersects(iova->placeholder, iova->size, IORESOURCE_MEM,
				      IORES_DESC_NONE) == REGION_DISJOINT)
			return 0;
	}
	return -ENOSPC;
}

int gpup2p_iova_reserve(struct pci_dev *pdev, struct gpup2p_iova *iova, u64 size)
{
	iova->size = size;
	if (find_placeholder(iova))
		return -ENOSPC;
	iova->start = dma_map_resource(&pdev->dev, iova->placeholder, size, DMA_TO_DEVICE,
				       DMA_ATTR_SKIP_CPU_SYNC);
	if (dma_mapping_error(&pdev->dev, iova->start))
		return -ENOSPC;
	iommu_unmap(gpup2p_dma_domain(pdev), iova->start, size);
	return 0;
}

/* This can fail for lack of page tables. The range then stays reserved, and unmapped. */
int gpup2p_iova_free(struct pci_dev *pdev, struct gpup2p_iova *iova)
{
	int ret = iommu_map(gpup2p_dma_domain(pdev), iova->start, iova->placeholder, iova->size,
			    IOMMU_READ | IOMMU_MMIO, GFP_KERNEL);

	if (!ret)
		dma_unmap_resource(&pdev->dev, iova->start, iova->size, DMA_TO_DEVICE,
				   DMA_ATTR_SKIP_CPU_SYNC);
	return ret;
}

static int link_range(struct pci_dev *pdev, struct gpup2p_iova *iova,
		      const struct gpup2p_span *span, u64 done, const struct gpup2p_segment *range)
{
	int prot = IOMMU_READ | IOMMU_WRITE | (span->mmio ? IOMMU_MMIO : IOMMU_CACHE);

	return iommu_map(gpup2p_dma_domain(pdev), span->start + done, range->address, range->length,
			 prot, GFP_KERNEL);
}

static int commit(struct pci_dev *pdev, struct gpup2p_iova *iova, const struct gpup2p_span *span)
{
	return 0;
}

/* Unmaps the first @length bytes of @span, and flushes the IOTLB. */
void gpup2p_iova_unlink(struct pci_dev *pdev, struct gpup2p_iova *iova,
			const struct gpup2p_span *span, u64 length)
{
	iommu_unmap(gpup2p_dma_domain(pdev), span->start, length);
}

#endif

/* Maps the ranges of @phys one after another at @span. On failure, nothing stays mapped. */
int gpup2p_iova_link(struct pci_dev *pdev, struct gpup2p_iova *iova, const struct gpup2p_span *span,
		     const struct gpup2p_ranges *phys)
{
	const struct gpup2p_segment *range;
	u64 done = 0;
	int ret = 0;

	gpup2p_for_each_range(phys, range) {
		ret = link_range(pdev, iova, span, done, range);
		if (ret)
			break;
		done += range->length;
		cond_resched();
	}
	ret = ret ?: commit(pdev, iova, span);
	if (ret && done)
		gpup2p_iova_unlink(pdev, iova, span, done);
	return ret;
}
