// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the pages of a TTM buffer, and moves the buffer into CPU-visible VRAM if necessary.
 *
 * No placement here uses TTM_PL_FLAG_CONTIGUOUS. After Linux 6.1, amdgpu may ignore that flag when
 * it allocates but rely on it afterwards, and would then treat scattered pages as contiguous.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include <drm/ttm/ttm_placement.h>

#include "ttm.h"

/* amdgpu's allocator needs a placement range to start at a multiple of this many pages. */
#define WINDOW_ALIGNMENT (SZ_2M >> PAGE_SHIFT)

/*
 * Fills in claim->phys. For a scattered resource, start and bus.offset are meaningless, so the
 * pages are looked up one by one if the driver has io_mem_pfn().
 */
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

static bool is_in_vram(const struct ttm_buffer_object *bo)
{
	return bo->resource && bo->resource->mem_type == TTM_PL_VRAM;
}

/*
 * Moves the buffer to the first place that is free, or else to one that eviction can free. On
 * failure, the buffer stays where it is.
 */
static int move_to(struct ttm_buffer_object *bo, const struct ttm_place *places, u32 count)
{
	struct ttm_operation_ctx context = { .interruptible = true };
	struct ttm_placement placement = {
		.num_placement = count,
		.placement = places,
#ifdef HAVE_TTM_BUSY_PLACEMENT
		.num_busy_placement = count,
		.busy_placement = places,
#endif
	};

	return ttm_bo_validate(bo, &placement, &context);
}

static int move_to_visible(struct gpup2p_claim *claim, struct ttm_buffer_object *bo,
			   struct gpup2p_refusal *why)
{
	const struct ttm_place visible = {
		.lpfn = claim->aperture.length >> PAGE_SHIFT,
		.mem_type = TTM_PL_VRAM,
	};
	int ret;

	/* Doorbells and on-chip memory have driver-private memory types and must not be moved. */
	if (bo->resource && bo->resource->mem_type >= TTM_PL_PRIV)
		return gpup2p_refuse(why, GPUP2P_REASON_BUFFER_KIND);
	/* On Linux 6.1, ttm_bo_validate() would move the buffer even though it is pinned. */
	if (bo->pin_count)
		return gpup2p_refuse(why, GPUP2P_REASON_PINNED_ELSEWHERE);
	if (bo->base.size > claim->aperture.length)
		return gpup2p_refuse_with(why, GPUP2P_REASON_BAR_TOO_SMALL, bo->base.size,
					  claim->aperture.length);

	ret = move_to(bo, &visible, 1);
	if (ret == -ENOMEM || ret == -ENOSPC)
		return gpup2p_refuse_with(why, GPUP2P_REASON_VRAM_FULL, bo->base.size,
					  claim->aperture.length);
	return ret ? gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED) : 0;
}

/*
 * Tries to make the buffer contiguous, by offering TTM ranges of exactly its size throughout the
 * BAR. The buffer first moves to system RAM, so that its own blocks do not occupy those ranges. If
 * the second move fails, it stays in system RAM.
 */
static void make_contiguous(const struct gpup2p_claim *claim, struct ttm_buffer_object *bo)
{
	static const struct ttm_place ram = { .mem_type = TTM_PL_TT };
	u64 vram_size = ttm_manager_type(bo->bdev, TTM_PL_VRAM)->size;
	u32 room = min(claim->aperture.length, vram_size) >> PAGE_SHIFT;
	u32 pages = bo->base.size >> PAGE_SHIFT;
	u32 step = max3((u32)WINDOW_ALIGNMENT, bo->page_alignment,
			(u32)rounddown_pow_of_two(pages) / 16);
	struct ttm_place *windows;
	u32 i, count;

	if (pages > room)
		return;
	count = (room - pages) / step + 1;
	windows = kvcalloc(count, sizeof(*windows), GFP_KERNEL_ACCOUNT);
	if (!windows)
		return;
	for (i = 0; i < count; i++) {
		windows[i].fpfn = i * step;
		windows[i].lpfn = i * step + pages;
		windows[i].mem_type = TTM_PL_VRAM;
	}
	/* If the first move fails, a range that avoids the buffer's blocks may still be free. */
	move_to(bo, &ram, 1);
	move_to(bo, windows, count);
	kvfree(windows);
}

/* Moves the buffer only if necessary, because moving a KFD buffer stalls its whole process. */
static int make_visible(struct gpup2p_claim *claim, struct ttm_buffer_object *bo,
			struct gpup2p_refusal *why)
{
	int ret = is_in_vram(bo) ? list_pages(claim, bo) : 0;

	if (!ret && !(claim->flags & GPUP2P_PIN_IN_PLACE) &&
	    (!is_in_vram(bo) || !is_visible(claim))) {
		ret = move_to_visible(claim, bo, why);
		if (ret)
			return ret;
		ret = is_in_vram(bo) ? list_pages(claim, bo) : 0;
	}
	if (ret)
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_EXPORTER_FAILED);
	return is_in_vram(bo) ? 0 : gpup2p_refuse(why, GPUP2P_REASON_SYSTEM_RAM);
}

int gpup2p_ttm_place(struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	struct ttm_buffer_object *bo = gpup2p_ttm_bo(claim->dmabuf);
	int ret = make_visible(claim, bo, why);

	if (ret || !claim->one_piece || claim->phys.count == 1 ||
	    claim->flags & GPUP2P_PIN_IN_PLACE || bo->pin_count)
		return ret;
	make_contiguous(claim, bo);
	return make_visible(claim, bo, why);
}
