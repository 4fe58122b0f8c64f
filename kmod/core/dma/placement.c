// SPDX-License-Identifier: GPL-2.0-only
/*
 * The placement check. A GPU driver can report a successful pin and leave the buffer in system RAM,
 * or in VRAM beyond a small BAR. No address is therefore returned to user space until every page is
 * verified to be in the GPU's VRAM aperture.
 */
#include <linux/dma-buf.h>
#include <linux/iommu.h>
#include <linux/pci-p2pdma.h>
#include <linux/pm_runtime.h>

#include <drm/drm_device.h>
#include <drm/drm_gem.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"
#include "core/pin/pin.h"

static struct gpup2p_segment bar_range(struct pci_dev *pdev, u32 bar)
{
	bool memory = pci_resource_flags(pdev, bar) & IORESOURCE_MEM;

	return (struct gpup2p_segment){
		.address = pci_resource_start(pdev, bar),
		.length = memory ? pci_resource_len(pdev, bar) : 0,
	};
}

/*
 * Returns the BAR that is the GPU's VRAM aperture. Neither the caller nor the buffer's address may
 * select it, because amdgpu's doorbell BAR can start exactly where its VRAM BAR ends.
 */
static u32 aperture_bar(struct pci_dev *pdev, const struct pci_driver *driver)
{
	const struct gpup2p_gpu_driver *known = gpup2p_gpu_driver_find(driver->name);
	u32 bar, largest = 0;

	if (known)
		return known->vram_bar;
	for (bar = 1; bar < PCI_STD_NUM_BARS; bar++) {
		if (bar_range(pdev, bar).length > bar_range(pdev, largest).length)
			largest = bar;
	}
	return largest;
}

/* Returns the BAR that contains @address, or -1. */
static int bar_at(struct pci_dev *pdev, u64 address)
{
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		struct gpup2p_segment range = bar_range(pdev, bar);

		if (gpup2p_range_within(&range, address, 1))
			return bar;
	}
	return -1;
}

/*
 * From here on, an unbind of the GPU waits for the pin. The caller holds gpup2p_gate, and must call
 * resume_gpu() if this succeeds.
 */
static int claim_gpu(struct gpup2p_claim *claim, struct pci_dev *gpu, struct gpup2p_refusal *why)
{
	const struct pci_driver *driver = gpup2p_driver_of(gpu);

	if (!driver)
		return gpup2p_refuse(why, GPUP2P_REASON_GPU_GONE);
	/* Revoking such a pin would disable the bus mastering of the GPU itself. */
	if (gpu == claim->peer)
		return gpup2p_refuse(why, GPUP2P_REASON_PEER_IS_GPU);
	WRITE_ONCE(claim->gpu, pci_dev_get(gpu));
	claim->bar = aperture_bar(gpu, driver);
	claim->aperture = bar_range(gpu, claim->bar);
	why->gpu = gpup2p_pci_address(gpu);
	why->bar = claim->bar;
	return 0;
}

/* Takes a runtime PM reference even if it fails. The reference is dropped with claim->gpu. */
static int resume_gpu(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	int ret = pm_runtime_get_sync(&claim->gpu->dev);

	/* -EACCES only means that runtime power management is disabled for the device. */
	if (ret < 0 && ret != -EACCES)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	return 0;
}

/* This reads DRM structures but calls no DRM function, so gpup2p.ko does not depend on DRM. */
int gpup2p_claim_gem_gpu(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	const struct drm_gem_object *gem = claim->dmabuf->priv;
	int ret;

	down_read(&gpup2p_gate);
	/* The PCI device may have been rebound since, but then it has a different drm_device. */
	if (!gem->dev->registered || READ_ONCE(gem->dev->unplugged))
		ret = gpup2p_refuse(why, GPUP2P_REASON_GPU_GONE);
	else
		ret = claim_gpu(claim, to_pci_dev(gem->dev->dev), why);
	up_read(&gpup2p_gate);
	return ret ?: resume_gpu(claim, why);
}
EXPORT_SYMBOL_GPUP2P(gpup2p_claim_gem_gpu);

/*
 * Checks, before pinning, that the card can address the buffer. If an exporter maps an address
 * beyond the card's DMA mask, the DMA API WARNs before we learn which GPU owns the buffer. The
 * aperture of every GPU that might own it must therefore be within the mask.
 */
int gpup2p_check_reach(const struct gpup2p_route *route, const struct gpup2p_claim *claim,
		       struct gpup2p_refusal *why)
{
	u64 limit = gpup2p_dma_limit(claim->peer);
	struct pci_dev *pdev = NULL;
	int ret = 0;

	/* This cannot fit below the mask, and DMA debugging reports a failed attempt as a leak. */
	if (claim->length > limit && gpup2p_dma_domain(claim->peer))
		return gpup2p_refuse(why, GPUP2P_REASON_MAP_FAILED);
	if (!route->unmap || limit == U64_MAX || gpup2p_dma_domain(claim->peer))
		return 0;

	down_read(&gpup2p_gate);
	for_each_pci_dev(pdev) {
		const struct pci_driver *driver = gpup2p_driver_of(pdev);
		struct gpup2p_segment aperture;

		if (!driver || !route->exports(claim, pdev, driver))
			continue;
		aperture = bar_range(pdev, aperture_bar(pdev, driver));
		if (aperture.length && aperture.address + aperture.length - 1 > limit) {
			pci_dev_put(pdev);
			ret = gpup2p_refuse_with(why, GPUP2P_REASON_DMA_MASK,
						 aperture.address + aperture.length - 1, limit);
			break;
		}
	}
	up_read(&gpup2p_gate);
	return ret;
}

/*
 * Converts the exporter's DMA addresses to the physical addresses that the card would write. Behind
 * an IOMMU, they must either all be IOVAs, or all be untranslated BAR addresses that a PCIe switch
 * routes. The second case sets @routed.
 */
static int resolve(struct gpup2p_pin *pin, bool *routed)
{
	struct gpup2p_claim *claim = &pin->claim;
	struct iommu_domain *domain = gpup2p_dma_domain(claim->peer);
	const struct gpup2p_segment *range;
	u64 done, step;
	int ret;

	ret = gpup2p_ranges_from_sgt(&pin->bus, claim->sgt, claim->sgt_offset, claim->length);
	if (ret)
		return ret;
	*routed = domain && !iommu_iova_to_phys(domain, pin->bus.at->address);

	gpup2p_for_each_range(&pin->bus, range) {
		step = domain ? PAGE_SIZE : range->length;
		for (done = 0; done < range->length; done += step) {
			u64 address = range->address + done;
			u64 phys = domain ? iommu_iova_to_phys(domain, address) : 0;

			if (domain && *routed != !phys)
				return -EINVAL;
			ret = gpup2p_ranges_add(&claim->phys, phys ?: address, step);
			if (ret)
				return ret;
			cond_resched();
		}
	}
	return 0;
}

static int refuse_address(const struct gpup2p_claim *claim, u64 address, struct gpup2p_refusal *why)
{
	int bar = claim->gpu ? bar_at(claim->gpu, address) : -1;

	if (page_is_ram(PHYS_PFN(address)))
		return gpup2p_refuse_with(why, GPUP2P_REASON_SYSTEM_RAM, address, 0);
	if (bar >= 0) {
		why->bar = bar;
		return gpup2p_refuse_with(why, GPUP2P_REASON_WRONG_BAR, address, 0);
	}
	return gpup2p_refuse_with(why, GPUP2P_REASON_OUTSIDE_APERTURE, address,
				  claim->gpu ? claim->aperture.length : 0);
}

/*
 * Finds the GPU whose BAR contains the buffer. Only the exporter's own devices are considered,
 * because the address of VRAM beyond a small BAR can fall in any other device's BAR.
 */
static int find_gpu(const struct gpup2p_route *route, struct gpup2p_claim *claim,
		    struct gpup2p_refusal *why)
{
	u64 address = claim->phys.at->address;
	struct pci_dev *pdev = NULL;
	int ret;

	down_read(&gpup2p_gate);
	for_each_pci_dev(pdev) {
		const struct pci_driver *driver = gpup2p_driver_of(pdev);

		if (driver && bar_at(pdev, address) >= 0 && route->exports(claim, pdev, driver))
			break;
	}
	ret = pdev ? claim_gpu(claim, pdev, why) : refuse_address(claim, address, why);
	up_read(&gpup2p_gate);
	pci_dev_put(pdev);
	return ret ?: resume_gpu(claim, why);
}

static int check_aperture(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	const struct gpup2p_segment *aperture = &claim->aperture;
	const struct gpup2p_segment *range;

	gpup2p_for_each_range(&claim->phys, range) {
		if (!gpup2p_range_within(aperture, range->address, 1))
			return refuse_address(claim, range->address, why);
		if (!gpup2p_range_within(aperture, range->address, range->length))
			return gpup2p_refuse_with(why, GPUP2P_REASON_OUTSIDE_APERTURE,
						  aperture->address + aperture->length,
						  aperture->length);
	}
	return 0;
}

/*
 * Verifies that the pinned range is in the GPU's VRAM aperture. On success, claim->phys contains
 * its physical ranges. If the exporter mapped it, pin->bus contains its bus ranges.
 */
int gpup2p_check_placement(struct gpup2p_pin *pin, bool *routed, struct gpup2p_refusal *why)
{
	struct gpup2p_claim *claim = &pin->claim;
	int ret;

	if (claim->sgt) {
		ret = resolve(pin, routed);
		if (ret)
			return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	}
	ret = claim->gpu ? 0 : find_gpu(pin->route, claim, why);
	ret = ret ?: check_aperture(claim, why);
	if (ret)
		return ret;

	if (pci_p2pdma_distance(claim->gpu, &claim->peer->dev, false) >= 0)
		pin->traits |= GPUP2P_TRAIT_TRUSTED_PATH;
	else if (*routed)
		return gpup2p_refuse(why, GPUP2P_REASON_MAP_REFUSED);
	return 0;
}
