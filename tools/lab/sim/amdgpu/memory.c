// SPDX-License-Identifier: GPL-2.0-only
/* Places, pins and moves buffers. Modelled on amdgpu_object.c and amdgpu_ttm.c. */
#include <linux/io.h>

#include <drm/drm_managed.h>
#include <drm/ttm/ttm_range_manager.h>

#include "sim.h"

void sim_place(struct sim_buffer *buffer, u32 domains)
{
	struct sim_device *sim = to_sim(buffer->tbo.base.dev);
	struct ttm_place *place = buffer->places;

	memset(buffer->places, 0, sizeof(buffer->places));
	if (domains & AMDGPU_GEM_DOMAIN_VRAM) {
		if (buffer->flags & AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED)
			place->lpfn = sim->visible_size >> PAGE_SHIFT;
		place++->mem_type = TTM_PL_VRAM;
	}
	if (domains & AMDGPU_GEM_DOMAIN_GTT) {
		if (buffer->tbo.resource && domains & buffer->domains & AMDGPU_GEM_DOMAIN_VRAM)
			place->flags = TTM_PL_FLAG_FALLBACK;
		place++->mem_type = TTM_PL_TT;
	}
	if (place == buffer->places)
		place++->mem_type = TTM_PL_SYSTEM;
	buffer->placement.placement = buffer->places;
	buffer->placement.num_placement = place - buffer->places;
}

int sim_validate(struct sim_buffer *buffer)
{
	struct ttm_operation_ctx context = {};

	return ttm_bo_validate(&buffer->tbo, &buffer->placement, &context);
}

int sim_pin(struct sim_buffer *buffer, u32 domains)
{
	int err;

	domains = buffer->domains & domains ?: domains;
	if (buffer->tbo.pin_count) {
		if (!(domains & (sim_in_vram(buffer) ? AMDGPU_GEM_DOMAIN_VRAM : AMDGPU_GEM_DOMAIN_GTT)))
			return -EINVAL;
	} else {
		if (!(buffer->flags & AMDGPU_GEM_CREATE_NO_CPU_ACCESS))
			buffer->flags |= AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
		sim_place(buffer, domains);
		err = sim_validate(buffer);
		if (err)
			return err;
	}
	ttm_bo_pin(&buffer->tbo);
	return 0;
}

static int copy_buffer(struct sim_buffer *buffer, struct ttm_resource *target)
{
	void *page = kzalloc(PAGE_SIZE, GFP_KERNEL);
	u64 offset;

	if (!page)
		return -ENOMEM;
	for (offset = 0; offset < buffer->tbo.base.size; offset += PAGE_SIZE) {
		sim_copy(buffer, buffer->tbo.resource, offset, page, PAGE_SIZE, false);
		sim_copy(buffer, target, offset, page, PAGE_SIZE, true);
		cond_resched();
	}
	kfree(page);
	return 0;
}

static int move(struct ttm_buffer_object *tbo, bool evict, struct ttm_operation_ctx *context,
		struct ttm_resource *target, struct ttm_place *hop)
{
	struct sim_buffer *buffer = to_buffer(&tbo->base);
	struct ttm_resource *source = tbo->resource;
	bool copies;
	int err;

	if (!source) {
		ttm_bo_move_null(tbo, target);
		return 0;
	}
	copies = source->mem_type == TTM_PL_VRAM || target->mem_type == TTM_PL_VRAM;
	if (copies && (source->mem_type == TTM_PL_SYSTEM || target->mem_type == TTM_PL_SYSTEM)) {
		*hop = (struct ttm_place){ .mem_type = TTM_PL_TT, .flags = TTM_PL_FLAG_TEMPORARY };
		return -EMULTIHOP;
	}
	err = ttm_bo_wait_ctx(tbo, context);
	if (err)
		return err;

	if (source->mem_type != TTM_PL_SYSTEM)
		sim_invalidate(buffer);
	err = copies ? copy_buffer(buffer, target) : 0;
	if (err)
		return err;
	ttm_bo_move_sync_cleanup(tbo, target);
	return 0;
}

static void evict_flags(struct ttm_buffer_object *tbo, struct ttm_placement *placement)
{
	struct sim_buffer *buffer = to_buffer(&tbo->base);
	static const struct ttm_place gtt = { .mem_type = TTM_PL_TT };
	static const struct ttm_place system = { .mem_type = TTM_PL_SYSTEM };

	placement->placement = sim_in_vram(buffer) ? &gtt : &system;
	placement->num_placement = 1;
}

static struct ttm_tt *create_tt(struct ttm_buffer_object *tbo, u32 flags)
{
	struct ttm_tt *tt = kzalloc(sizeof(*tt), GFP_KERNEL);

	if (tt && ttm_tt_init(tt, tbo, flags, ttm_cached, 0)) {
		kfree(tt);
		return NULL;
	}
	return tt;
}

static void destroy_tt(struct ttm_device *ttm, struct ttm_tt *tt)
{
	ttm_tt_fini(tt);
	kfree(tt);
}

/* As in amdgpu, bus.offset is meaningless for a scattered buffer. */
static int io_mem_reserve(struct ttm_device *ttm, struct ttm_resource *resource)
{
	struct sim_device *sim = container_of(ttm, struct sim_device, ttm);

	if (resource->mem_type == TTM_PL_VRAM) {
		resource->bus.offset = sim->aperture + (resource->start << PAGE_SHIFT);
		resource->bus.is_iomem = true;
	}
	return 0;
}

static unsigned long io_mem_pfn(struct ttm_buffer_object *tbo, unsigned long page)
{
	u64 offset = sim_vram_locate(tbo->resource, (u64)page << PAGE_SHIFT, NULL);
	struct sim_device *sim = to_sim(tbo->base.dev);

	/* The misplace parameter affects only importers, not the driver's own page faults. */
	if (to_buffer(&tbo->base)->faulting == current)
		return PHYS_PFN(sim->aperture + offset);
	return PHYS_PFN(sim_vram_reported_address(sim, offset));
}

static struct ttm_device_funcs ttm_funcs = {
	.ttm_tt_create = create_tt,
	.ttm_tt_destroy = destroy_tt,
	.eviction_valuable = ttm_bo_eviction_valuable,
	.evict_flags = evict_flags,
	.move = move,
	.io_mem_reserve = io_mem_reserve,
	.io_mem_pfn = io_mem_pfn,
};

/* Runs after the last reference to the DRM device has been dropped. */
static void memory_fini(struct drm_device *drm, void *unused)
{
	struct sim_device *sim = to_sim(drm);

	drain_workqueue(sim->ttm.wq);
	sim_vram_fini(sim);
	ttm_range_man_fini(&sim->ttm, TTM_PL_TT);
	ttm_device_fini(&sim->ttm);
}

int sim_memory_init(struct sim_device *sim)
{
	struct drm_device *drm = &sim->drm;
	int err;

	err = ttm_device_init(&sim->ttm, &ttm_funcs, drm->dev, drm->anon_inode->i_mapping,
#if SIM_NEW_KERNEL
			      drm->vma_offset_manager, 0);
#else
			      drm->vma_offset_manager, false, false);
#endif
	if (err)
		return err;
	sim_vram_init(sim);
	return drmm_add_action_or_reset(drm, memory_fini, NULL) ?:
	       ttm_range_man_init(&sim->ttm, TTM_PL_TT, true, totalram_pages() / 2);
}
