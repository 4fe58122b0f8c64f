// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compile-time tests of kernel APIs; see probe.sh. Stable and distribution kernels backport API
 * changes, so a version number does not say which API a kernel has.
 */
#include <linux/stddef.h>

#define PROBE(expression) static inline void __maybe_unused probe(void) { (void)(expression); }

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
PROBE(vm_flags_set)
#endif

#ifdef PROBE_EVENTFD_SIGNAL_COUNT
#include <linux/eventfd.h>
PROBE(eventfd_signal(NULL, 1))
#endif

#ifdef PROBE_BARE_NAMESPACES
#include <linux/module.h>
MODULE_IMPORT_NS(DMA_BUF);
#endif

#ifdef PROBE_INVALIDATE_MAPPINGS
#include <linux/dma-buf.h>
PROBE(offsetof(struct dma_buf_attach_ops, invalidate_mappings))
#endif

#ifdef PROBE_DMA_IOVA_MMIO
#include <linux/dma-mapping.h>
PROBE(dma_iova_link(NULL, NULL, 0, 0, 0, DMA_BIDIRECTIONAL, DMA_ATTR_MMIO))
#endif

#ifdef PROBE_IOMMU_MAP_GFP
#include <linux/iommu.h>
PROBE(iommu_map(NULL, 0, 0, 0, 0, GFP_KERNEL))
#endif

#ifdef PROBE_PCI_DRIVER_OVERRIDE
#include <linux/pci.h>
PROBE(offsetof(struct pci_dev, driver_override))
#endif

#ifdef PROBE_DRIVER_SET_OVERRIDE
#include <linux/device.h>
PROBE(driver_set_override)
#endif

#ifdef PROBE_DRIVER_MANAGED_DMA
#include <linux/pci.h>
PROBE(offsetof(struct pci_driver, driver_managed_dma))
#endif

#ifdef PROBE_IOMMU_DOMAIN_DMA_FQ
#include <linux/iommu.h>
PROBE(IOMMU_DOMAIN_DMA_FQ)
#endif

#ifdef PROBE_SG_PAGES_SEGMENT
#include <linux/scatterlist.h>
PROBE(sg_alloc_table_from_pages_segment)
#endif

#ifdef PROBE_TTM_BO_H
#include <drm/ttm/ttm_bo.h>
#endif

#ifdef PROBE_TTM_BUSY_PLACEMENT
#include <drm/ttm/ttm_placement.h>
PROBE(offsetof(struct ttm_placement, busy_placement))
#endif
