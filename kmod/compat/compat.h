/* SPDX-License-Identifier: GPL-2.0-only */
/* Hides the API differences between kernels, using the results of the probes in probes.c. */
#ifndef GPUP2P_COMPAT_H
#define GPUP2P_COMPAT_H

#include <linux/eventfd.h>
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/pm_runtime.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "probes.h"

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifdef HAVE_EVENTFD_SIGNAL_COUNT
#define eventfd_signal(ctx) eventfd_signal(ctx, 1)
#endif

#ifndef HAVE_IOMMU_MAP_GFP
#define iommu_map(domain, iova, phys, size, prot, gfp) \
	((void)(gfp), iommu_map(domain, iova, phys, size, prot))
#endif

/*
 * Linux 6.13 changed symbol namespaces from bare words to strings. A macro cannot stand for the
 * name, because Linux 5.15 would not expand it.
 */
#ifdef HAVE_BARE_NAMESPACES
#define EXPORT_SYMBOL_GPUP2P(symbol) EXPORT_SYMBOL_NS_GPL(symbol, GPUP2P_INTERNAL)
#define GPUP2P_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#else
#define EXPORT_SYMBOL_GPUP2P(symbol) EXPORT_SYMBOL_NS_GPL(symbol, "GPUP2P_INTERNAL")
#define GPUP2P_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#endif

#ifndef HAVE_IOMMU_DOMAIN_DMA_FQ
#define iommu_is_dma_domain(domain) ((domain)->type == IOMMU_DOMAIN_DMA)
#endif

/* Before Linux 5.15, a domain does not show whether it is lazy, so assume that it is. */
static inline bool gpup2p_domain_may_be_lazy(const struct iommu_domain *domain)
{
#ifdef HAVE_IOMMU_DOMAIN_DMA_FQ
	return domain->type == IOMMU_DOMAIN_DMA_FQ;
#else
	return true;
#endif
}

#ifndef HAVE_SG_PAGES_SEGMENT
#define sg_alloc_table_from_pages_segment(sgt, pages, count, offset, size, max_segment, gfp) \
	PTR_ERR_OR_ZERO(__sg_alloc_table_from_pages(sgt, pages, count, offset, size, max_segment, \
						    NULL, 0, gfp))
#endif

/* Before Linux 5.16, to_pci_driver() turns NULL into a wild pointer. */
static inline const struct pci_driver *gpup2p_pci_driver(const struct pci_dev *pdev)
{
	struct device_driver *driver = READ_ONCE(pdev->dev.driver);

	return driver ? to_pci_driver(driver) : NULL;
}

static inline bool gpup2p_driver_manages_dma(const struct pci_driver *driver)
{
#ifdef HAVE_DRIVER_MANAGED_DMA
	return driver->driver_managed_dma;
#else
	return false;
#endif
}

static inline u64 gpup2p_suspended_time(struct device *dev)
{
#ifdef CONFIG_PM
	return pm_runtime_suspended_time(dev);
#else
	return 0;
#endif
}

/* An empty @name clears the override. */
static inline int gpup2p_set_driver_override(struct pci_dev *pdev, const char *name)
{
#ifndef HAVE_PCI_DRIVER_OVERRIDE
	return device_set_driver_override(&pdev->dev, name);
#elif defined(HAVE_DRIVER_SET_OVERRIDE)
	/* Stable kernels have the function, but their field is not const. */
	return driver_set_override(&pdev->dev, (const char **)&pdev->driver_override, name,
				   strlen(name));
#else
	char *copy = *name ? kstrdup(name, GFP_KERNEL) : NULL;

	if (*name && !copy)
		return -ENOMEM;
	device_lock(&pdev->dev);
	swap(copy, pdev->driver_override);
	device_unlock(&pdev->dev);
	kfree(copy);
	return 0;
#endif
}

#endif
