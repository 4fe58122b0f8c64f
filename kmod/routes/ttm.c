// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ttm route, for kernels on which a pinned dma-buf can only be system RAM. It reaches behind
 * the dma-buf into the driver's TTM object, so it takes only buffers of in-tree drivers that are
 * known to embed their GEM object in one.
 */
#include <linux/dma-buf.h>

#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_gem.h>
#include <drm/drm_prime.h>
#include <drm/ttm/ttm_placement.h>

#include "route.h"

#ifdef HAVE_TTM_BO_H
#include <drm/ttm/ttm_bo.h>
#else
#include <drm/ttm/ttm_bo_driver.h>
#endif

static const char * const known_drivers[] = { "amdgpu", "qxl" };

static bool is_known(const char *name)
{
	return match_string(known_drivers, ARRAY_SIZE(known_drivers), name) >= 0;
}

/* Only for a buffer that ttm_accepts() has passed. */
static struct ttm_buffer_object *bo_of(const struct gpup2p_claim *claim)
{
	return container_of(claim->dmabuf->priv, struct ttm_buffer_object, base);
}

static int ttm_accepts(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	const struct dma_buf *dmabuf = claim->dmabuf;
	const struct drm_gem_object *gem;

	if (!dmabuf)
		return gpup2p_refuse(why, GPUP2P_REASON_NEEDS_DMABUF);
	if (dmabuf->owner && !is_known(dmabuf->owner->name))
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);
	/* AMD's DKMS driver is named amdgpu too, and brings a TTM of its own. */
	if (dmabuf->owner && test_bit(TAINT_OOT_MODULE, &dmabuf->owner->taints))
		return gpup2p_refuse(why, GPUP2P_REASON_OUT_OF_TREE_DRIVER);
	if (dmabuf->ops->release != drm_gem_dmabuf_release)
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);

	gem = dmabuf->priv;
	if (!is_known(gem->dev->driver->name) || !dev_is_pci(gem->dev->dev))
		return gpup2p_refuse(why, GPUP2P_REASON_FOREIGN_EXPORTER);
	/* The device may be bound again by now, but not to this buffer's instance of the driver. */
	if (!gem->dev->registered || drm_dev_is_unplugged(gem->dev))
		return gpup2p_refuse(why, GPUP2P_REASON_GPU_GONE);
	if (gem->import_attach || bo_of(claim)->type != ttm_bo_type_device)
		return gpup2p_refuse(why, GPUP2P_REASON_BUFFER_KIND);
	return 0;
}

/* Lists the range's pages. A scattered resource's start and bus.offset are fiction. */
static int list_pages(struct gpup2p_claim *claim, struct ttm_buffer_object *bo)
{
	const struct ttm_device_funcs *funcs = bo->bdev->funcs;
	struct ttm_resource *resource = bo->resource;
	unsigned long page, first = claim->offset >> PAGE_SHIFT;
	int ret = 0;

	claim->phys.count = 0;
	if (!funcs->io_mem_pfn) {
		if (!resource->bus.offset && !resource->bus.addr)
			ret = funcs->io_mem_reserve(bo->bdev, resource);
		return ret ?: gpup2p_ranges_add(&claim->phys, resource->bus.offset + claim->offset,
						claim->length);
	}
	for (page = first; !ret && page < first + (claim->length >> PAGE_SHIFT); page++) {
		ret = gpup2p_ranges_add(&claim->phys, PFN_PHYS(funcs->io_mem_pfn(bo, page)),
					PAGE_SIZE);
		cond_resched();
	}
	return ret;
}

static bool is_visible(const struct gpup2p_claim *claim)
{
	u32 i;

	for (i = 0; i < claim->phys.count; i++) {
		if (!gpup2p_range_within(&claim->aperture, claim->phys.at[i].address,
					 claim->phys.at[i].length))
			return false;
	}
	return true;
}

/* VRAM is the only placement offered, so a failure leaves the buffer where it was. */
static int move_into_view(struct gpup2p_claim *claim, struct ttm_buffer_object *bo,
			  struct gpup2p_refusal *why)
{
	struct ttm_operation_ctx context = { .interruptible = true };
	struct ttm_place place = {
		.lpfn = claim->aperture.length >> PAGE_SHIFT,
		.mem_type = TTM_PL_VRAM,
		.flags = claim->flags & GPUP2P_PIN_CONTIGUOUS ? TTM_PL_FLAG_CONTIGUOUS : 0,
	};
	struct ttm_placement placement = {
		.num_placement = 1,
		.placement = &place,
#ifdef HAVE_TTM_BUSY_PLACEMENT
		.num_busy_placement = 1,
		.busy_placement = &place,
#endif
	};
	int ret;

	/* Doorbells and on-chip memory have types of their own, and must stay what they are. */
	if (bo->resource && bo->resource->mem_type >= TTM_PL_PRIV)
		return gpup2p_refuse(why, GPUP2P_REASON_BUFFER_KIND);
	/* Linux 6.1's ttm_bo_validate() would move it all the same. */
	if (bo->pin_count)
		return gpup2p_refuse(why, GPUP2P_REASON_PINNED_ELSEWHERE);
	if (bo->base.size > claim->aperture.length)
		return gpup2p_refuse_with(why, GPUP2P_REASON_BAR_TOO_SMALL, bo->base.size,
					  claim->aperture.length);

	ret = ttm_bo_validate(bo, &placement, &context);
	if (ret == -ENOMEM || ret == -ENOSPC)
		return gpup2p_refuse_with(why, GPUP2P_REASON_VRAM_FULL, bo->base.size,
					  claim->aperture.length);
	if (!ret && bo->resource->mem_type != TTM_PL_VRAM)
		return gpup2p_refuse(why, GPUP2P_REASON_SYSTEM_RAM);
	ret = ret ?: list_pages(claim, bo);
	return ret ? gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED) : 0;
}

static int pin_reserved(struct gpup2p_claim *claim, struct ttm_buffer_object *bo,
			struct gpup2p_refusal *why)
{
	bool in_vram = bo->resource && bo->resource->mem_type == TTM_PL_VRAM;
	long ret = in_vram ? list_pages(claim, bo) : 0;

	if (ret)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	/* In place wherever possible: moving a KFD buffer stalls its whole process. */
	if (!in_vram || !is_visible(claim)) {
		ret = move_into_view(claim, bo, why);
		if (ret)
			return ret;
	}

	/* For moves and clears only: waiting on KFD's bookkeeping fence would evict its process. */
	ret = dma_resv_wait_timeout(bo->base.resv, DMA_RESV_USAGE_KERNEL, true,
				    MAX_SCHEDULE_TIMEOUT);
	if (ret < 0)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	ttm_bo_pin(bo);
	return 0;
}

static int ttm_pin(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct ttm_buffer_object *bo = bo_of(claim);
	int ret;

	ret = gpup2p_claim_gpu(claim, to_pci_dev(bo->base.dev->dev), why);
	if (ret)
		return ret;
	ret = ttm_bo_reserve(bo, true, false, NULL);
	if (ret)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	ret = pin_reserved(claim, bo, why);
	ttm_bo_unreserve(bo);
	return ret;
}

static void ttm_unpin(struct gpup2p_claim *claim)
{
	struct ttm_buffer_object *bo = bo_of(claim);

	dma_resv_lock(bo->base.resv, NULL);
	ttm_bo_unpin(bo);
	ttm_bo_unreserve(bo);
}

static const struct gpup2p_route ttm_route = {
	.id = GPUP2P_ROUTE_TTM,
	.owner = THIS_MODULE,
	.accepts = ttm_accepts,
	.pin = ttm_pin,
	.unpin = ttm_unpin,
};

static int __init gpup2p_ttm_init(void)
{
	return gpup2p_route_register(&ttm_route);
}

static void __exit gpup2p_ttm_exit(void)
{
	gpup2p_route_unregister(&ttm_route);
}

module_init(gpup2p_ttm_init);
module_exit(gpup2p_ttm_exit);

MODULE_DESCRIPTION("gpup2p pin route for in-tree TTM drivers");
MODULE_LICENSE("GPL");
