// SPDX-License-Identifier: GPL-2.0-only
/*
 * The VRAM allocator. Like amdgpu's buddy allocator, it allocates aligned blocks whose sizes are
 * powers of two. A buffer's blocks are contiguous only if an alignment or an exact range requires
 * it.
 */
#include <linux/io.h>

#include "sim.h"

struct block {
	struct drm_mm_node node;
	u64 offset; /* in the buffer */
};

struct sim_resource {
	struct ttm_resource base;
	u32 count;
	struct block blocks[];
};

static struct sim_resource *to_resource(struct ttm_resource *resource)
{
	return container_of(resource, struct sim_resource, base);
}

static struct sim_device *manager_to_sim(struct ttm_resource_manager *manager)
{
	return container_of(manager, struct sim_device, vram);
}

static void remove_blocks(struct sim_resource *resource)
{
	while (resource->count)
		drm_mm_remove_node(&resource->blocks[--resource->count].node);
}

/* Allocates blocks of up to @limit bytes in [@start, @end), contiguously or from the top down. */
static int insert_blocks(struct sim_device *sim, struct sim_resource *resource, u64 limit,
			 u64 start, u64 end, bool end_to_end)
{
	u64 offset = 0;

	while (offset < resource->base.size) {
		struct block *block = &resource->blocks[resource->count];
		u64 size = rounddown_pow_of_two(min(limit, resource->base.size - offset));

		memset(block, 0, sizeof(*block));
		if (drm_mm_insert_node_in_range(&sim->vram_blocks, &block->node, size,
						end_to_end ? 0 : size, 0, start, end,
						end_to_end ? DRM_MM_INSERT_LOW : DRM_MM_INSERT_HIGH)) {
			remove_blocks(resource);
			return -ENOSPC;
		}
		block->offset = offset;
		offset += size;
		resource->count++;
	}
	return 0;
}

/* Needs a whole free block of the alignment's size, and leaves its unused tail free. */
static int insert_aligned(struct sim_device *sim, struct sim_resource *resource, u64 alignment,
			  u64 start, u64 end)
{
	u64 size = resource->base.size;
	struct drm_mm_node room = {};

	if (drm_mm_insert_node_in_range(&sim->vram_blocks, &room, round_up(size, alignment),
					alignment, 0, start, end, DRM_MM_INSERT_LOW))
		return -ENOSPC;
	start = room.start;
	drm_mm_remove_node(&room);
	return insert_blocks(sim, resource, size, start, start + size, true);
}

static int vram_alloc(struct ttm_resource_manager *manager, struct ttm_buffer_object *tbo,
		      const struct ttm_place *place, struct ttm_resource **result)
{
	u64 limit = (u64)READ_ONCE(sim_switches.max_block_kb) * SZ_1K ?: BIT_ULL(40);
	u64 alignment = PFN_PHYS(tbo->page_alignment);
	struct sim_device *sim = manager_to_sim(manager);
	u64 end = min_not_zero((u64)place->lpfn << PAGE_SHIFT, sim->vram_size);
	u64 start = (u64)place->fpfn << PAGE_SHIFT;
	struct sim_resource *resource;
	u64 size = tbo->base.size;
	int err = -ENOSPC;

	/* amdgpu would ignore the flag here, and later trust the copy that TTM keeps of it. */
	WARN_ON(place->flags & TTM_PL_FLAG_CONTIGUOUS);
	if (sim_switches.misplace == SIM_MISPLACE_RAM || start >= end)
		return -ENOSPC;
	limit = rounddown_pow_of_two(max_t(u64, limit, PAGE_SIZE));
	resource = kvzalloc(struct_size(resource, blocks, size / limit + hweight64(size)),
			    GFP_KERNEL);
	if (!resource)
		return -ENOMEM;
	ttm_resource_init(tbo, place, &resource->base);
	resource->base.bus.caching = ttm_write_combined;

	mutex_lock(&sim->vram_lock);
	if (alignment > PAGE_SIZE)
		err = alignment <= limit ? insert_aligned(sim, resource, alignment, start, end) : err;
	else if (start + size == end)
		err = size <= limit ? insert_blocks(sim, resource, limit, start, end, true) : err;
	else
		err = insert_blocks(sim, resource, limit, start, end, false);
	mutex_unlock(&sim->vram_lock);
	if (err) {
		ttm_resource_fini(manager, &resource->base);
		kvfree(resource);
		return err;
	}

	/* As in amdgpu, this is where the buffer would start if it ended with its highest block. */
	end = resource->blocks[0].node.start + resource->blocks[0].node.size;
	resource->base.start = (max(end, size) - size) >> PAGE_SHIFT;
	*result = &resource->base;
	return 0;
}

static void vram_free(struct ttm_resource_manager *manager, struct ttm_resource *resource)
{
	scoped_guard(mutex, &manager_to_sim(manager)->vram_lock)
		remove_blocks(to_resource(resource));
	ttm_resource_fini(manager, resource);
	kvfree(to_resource(resource));
}

/* Counts the resource's blocks that are inside @place or, unless @wholly, that overlap it. */
static u32 count_within(struct ttm_resource *base, const struct ttm_place *place, bool wholly)
{
	u64 end = (u64)place->lpfn << PAGE_SHIFT ?: U64_MAX;
	struct sim_resource *resource = to_resource(base);
	u64 start = (u64)place->fpfn << PAGE_SHIFT;
	u32 i, count = 0;

	for (i = 0; i < resource->count; i++) {
		u64 first = resource->blocks[i].node.start;
		u64 last = first + resource->blocks[i].node.size - 1;

		count += wholly ? first >= start && last < end : last >= start && first < end;
	}
	return count;
}

static bool vram_intersects(struct ttm_resource_manager *manager, struct ttm_resource *resource,
			    const struct ttm_place *place, size_t size)
{
	return count_within(resource, place, false);
}

static bool vram_compatible(struct ttm_resource_manager *manager, struct ttm_resource *resource,
			    const struct ttm_place *place, size_t size)
{
	return count_within(resource, place, true) == to_resource(resource)->count;
}

static const struct ttm_resource_manager_func vram_funcs = {
	.alloc = vram_alloc,
	.free = vram_free,
	.intersects = vram_intersects,
	.compatible = vram_compatible,
};

void sim_vram_init(struct sim_device *sim)
{
	mutex_init(&sim->vram_lock);
	drm_mm_init(&sim->vram_blocks, 0, sim->vram_size);
	sim->vram.func = &vram_funcs;
	ttm_resource_manager_init(&sim->vram, &sim->ttm, sim->vram_size);
	ttm_set_driver_manager(&sim->ttm, TTM_PL_VRAM, &sim->vram);
	ttm_resource_manager_set_used(&sim->vram, true);
}

void sim_vram_fini(struct sim_device *sim)
{
	ttm_resource_manager_set_used(&sim->vram, false);
	drm_mm_takedown(&sim->vram_blocks);
	ttm_resource_manager_cleanup(&sim->vram);
	ttm_set_driver_manager(&sim->ttm, TTM_PL_VRAM, NULL);
}

/* Converts an offset in the buffer to an offset in VRAM. */
u64 sim_vram_locate(struct ttm_resource *resource, u64 offset, u64 *left_in_block)
{
	struct block *block = to_resource(resource)->blocks;
	u32 count = to_resource(resource)->count;

	for (; count > 1; count -= count / 2)
		if (block[count / 2].offset <= offset)
			block += count / 2;
	offset -= block->offset;
	if (left_in_block)
		*left_in_block = block->node.size - offset;
	return block->node.start + offset;
}

bool sim_vram_is_visible(struct sim_device *sim, struct ttm_resource *resource)
{
	struct ttm_place visible = { .lpfn = sim->visible_size >> PAGE_SHIFT };

	return vram_compatible(&sim->vram, resource, &visible, 0);
}

/* Like amdgpu, this does not check that the offset is inside the BAR. */
phys_addr_t sim_vram_reported_address(struct sim_device *sim, u64 vram_offset)
{
	switch (sim_is_integrated(sim) ? SIM_MISPLACE_BEYOND : sim_switches.misplace) {
	case SIM_MISPLACE_DOORBELL:
		return sim->aperture + sim->visible_size;
	case SIM_MISPLACE_BEYOND:
		return sim->aperture + sim->visible_size + SIM_DOORBELL_SIZE + vram_offset;
	default:
		return sim->aperture + vram_offset;
	}
}

/* The pointer is valid to the end of the page, between drm_dev_enter() and drm_dev_exit(). */
void __iomem *sim_vram_pointer(struct sim_device *sim, u64 vram_offset)
{
	if (vram_offset < sim->visible_size)
		return sim->visible + vram_offset;
	return sim->invisible + (vram_offset - sim->visible_size);
}

static void clear_block(struct sim_device *sim, const struct drm_mm_node *node)
{
	u64 offset;
	int cookie;

	if (!drm_dev_enter(&sim->drm, &cookie))
		return;
	/* memset_io() stores bytes, which is slow under emulation. */
	for (offset = node->start; offset < node->start + node->size; offset += PAGE_SIZE) {
		memset64((u64 __force *)sim_vram_pointer(sim, offset), 0, PAGE_SIZE / sizeof(u64));
		cond_resched();
	}
	drm_dev_exit(cookie);
}

void sim_vram_clear(struct sim_device *sim, struct ttm_resource *resource)
{
	u32 i;

	for (i = 0; i < to_resource(resource)->count; i++)
		clear_block(sim, &to_resource(resource)->blocks[i].node);
}
