/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the simulator needs on Linux 5.10. Like amdgpu-dkms, it does not use that kernel's TTM, so
 * these are its own versions of the few TTM types that the shared files refer to.
 */
#ifndef _SIM_OLD_KERNEL_H
#define _SIM_OLD_KERNEL_H

#include <linux/dma-resv.h>
#include <linux/io.h>

#define AMDGPU_GEM_CREATE_DISCARDABLE 0
#define AMDGPU_GEM_CREATE_GFX12_DCC 0
#define AMDGPU_GEM_CREATE_COHERENT 0
#define AMDGPU_GEM_CREATE_UNCACHED 0
#define AMDGPU_GEM_CREATE_EXT_COHERENT 0

#define TTM_PL_FLAG_CONTIGUOUS 1

enum { TTM_PL_SYSTEM, TTM_PL_TT, TTM_PL_VRAM };
enum ttm_caching { ttm_write_combined };

struct ttm_place {
	u32 fpfn, lpfn, mem_type, flags;
};

struct ttm_placement {
};

struct ttm_resource {
	unsigned long start;
	size_t size;
	u32 mem_type;
	struct {
		enum ttm_caching caching;
	} bus;
};

struct ttm_tt {
	struct page **pages;
};

struct ttm_buffer_object {
	struct drm_gem_object base;
	struct ttm_resource *resource;
	struct ttm_tt *ttm;
	u32 page_alignment;
	unsigned int pin_count;
};

struct ttm_resource_manager {
	const struct ttm_resource_manager_func *func;
	u64 size;
};

struct ttm_resource_manager_func {
	int (*alloc)(struct ttm_resource_manager *manager, struct ttm_buffer_object *tbo,
		     const struct ttm_place *place, struct ttm_resource **result);
	void (*free)(struct ttm_resource_manager *manager, struct ttm_resource *resource);
	bool (*intersects)(struct ttm_resource_manager *manager, struct ttm_resource *resource,
			   const struct ttm_place *place, size_t size);
	bool (*compatible)(struct ttm_resource_manager *manager, struct ttm_resource *resource,
			   const struct ttm_place *place, size_t size);
};

struct ttm_device {
	struct ttm_resource_manager gtt;
};

static inline void ttm_resource_init(struct ttm_buffer_object *tbo, const struct ttm_place *place,
				     struct ttm_resource *resource)
{
	resource->size = tbo->base.size;
	resource->mem_type = place->mem_type;
}

static inline void ttm_bo_unpin(struct ttm_buffer_object *tbo)
{
	tbo->pin_count--;
}

#define ttm_manager_type(device, type) (&(device)->gtt)

/* Nothing is ever evicted or moved, so there is nothing to keep track of or to wait for. */
#define ttm_resource_fini(...) ((void)0)
#define ttm_resource_manager_init(...) ((void)0)
#define ttm_resource_manager_set_used(...) ((void)0)
#define ttm_resource_manager_cleanup(...) ((void)0)
#define ttm_set_driver_manager(...) ((void)0)
#define sim_wait_for_moves(...) ((void)0)

/* Mapping the range as write-combined reserves its memory type as well. */
#define devm_arch_io_reserve_memtype_wc(...) 0

#endif /* _SIM_OLD_KERNEL_H */
