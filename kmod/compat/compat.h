/* SPDX-License-Identifier: GPL-2.0-only */
/* Hides the API differences between kernels, using the results of the probes in probes.c. */
#ifndef GPUP2P_COMPAT_H
#define GPUP2P_COMPAT_H

#include <linux/eventfd.h>
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pci.h>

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

/* Names a symbol namespace. Linux 6.13 changed these from bare words to strings. */
#ifdef HAVE_BARE_NAMESPACES
#define GPUP2P_NS(name) name
#else
#define GPUP2P_NS(name) #name
#endif

/* An empty @name clears the override. */
static inline int gpup2p_set_driver_override(struct pci_dev *pdev, const char *name)
{
#ifdef HAVE_PCI_DRIVER_OVERRIDE
	return driver_set_override(&pdev->dev, &pdev->driver_override, name, strlen(name));
#else
	return device_set_driver_override(&pdev->dev, name);
#endif
}

#endif
