// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replaces memory.c and buffer.c on Linux 5.10, whose TTM is too different. A buffer is created in
 * CPU-visible VRAM or in system RAM, and stays there. Whatever would move it fails.
 */
#include <drm/drm_managed.h>

#include "sim.h"

struct fixed_buffer {
	struct sim_buffer buffer;
	struct ttm_resource in_ram;
	struct ttm_tt tt;
};

static bool is_in(const struct sim_buffer *buffer, u32 domains)
{
	return domains & (sim_in_vram(buffer) ? AMDGPU_GEM_DOMAIN_VRAM : AMDGPU_GEM_DOMAIN_GTT);
}

void sim_place(struct sim_buffer *buffer, u32 domains)
{
	buffer->places[0].flags = domains;
}

int sim_validate(struct sim_buffer *buffer)
{
	return is_in(buffer, buffer->places[0].flags) ? 0 : -ENOMEM;
}

int sim_pin(struct sim_buffer *buffer, u32 domains)
{
	if (!is_in(buffer, domains))
		return -EINVAL;
	buffer->tbo.pin_count++;
	return 0;
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct sim_buffer *buffer = to_buffer(vmf->vma->vm_private_data);
	struct drm_gem_object *gem = &buffer->tbo.base;
	u64 page = vmf->pgoff - drm_vma_node_start(&gem->vma_node);
	phys_addr_t address;

	if (!sim_in_vram(buffer))
		return vmf_insert_pfn(vmf->vma, vmf->address,
				      page_to_pfn(buffer->tbo.ttm->pages[page]));
	address = to_sim(gem->dev)->aperture +
		  sim_vram_locate(buffer->tbo.resource, PFN_PHYS(page), NULL);
	return vmf_insert_pfn(vmf->vma, vmf->address, PHYS_PFN(address));
}

static const struct vm_operations_struct vm_ops = {
	.fault = fault,
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

static void free_buffer(struct drm_gem_object *gem)
{
	struct fixed_buffer *fixed = container_of(to_buffer(gem), struct fixed_buffer, buffer);
	struct sim_device *sim = to_sim(gem->dev);

	if (sim_in_vram(&fixed->buffer))
		sim->vram.func->free(&sim->vram, fixed->buffer.tbo.resource);
	if (fixed->tt.pages)
		drm_gem_put_pages(gem, fixed->tt.pages, false, false);
	drm_gem_object_release(gem);
	kfree(fixed);
}

static const struct drm_gem_object_funcs gem_funcs = {
	.free = free_buffer,
	.export = sim_export,
	.vm_ops = &vm_ops,
};

static int allocate(struct sim_device *sim, struct fixed_buffer *fixed)
{
	const struct ttm_place visible = { .lpfn = PFN_DOWN(sim->visible_size),
					   .mem_type = TTM_PL_VRAM };
	struct ttm_buffer_object *tbo = &fixed->buffer.tbo;
	struct page **pages;

	if (fixed->buffer.domains & AMDGPU_GEM_DOMAIN_VRAM &&
	    !sim->vram.func->alloc(&sim->vram, tbo, &visible, &tbo->resource)) {
		sim_vram_clear(sim, tbo->resource);
		return 0;
	}
	if (!(fixed->buffer.domains & AMDGPU_GEM_DOMAIN_GTT))
		return -ENOMEM;
	pages = drm_gem_get_pages(&tbo->base);
	if (IS_ERR(pages))
		return PTR_ERR(pages);
	fixed->tt.pages = pages;
	fixed->in_ram.mem_type = TTM_PL_TT;
	tbo->ttm = &fixed->tt;
	tbo->resource = &fixed->in_ram;
	return 0;
}

struct sim_buffer *sim_buffer_create(struct sim_device *sim, u64 size, u32 alignment, u32 domains,
				     u64 flags)
{
	struct fixed_buffer *fixed;
	struct sim_buffer *buffer;
	int err;

	if (!size || (alignment > PAGE_SIZE && !is_power_of_2(PFN_UP(alignment))))
		return ERR_PTR(-EINVAL);
	fixed = size < sim->vram_size ? kzalloc(sizeof(*fixed), GFP_KERNEL) : NULL;
	if (!fixed)
		return ERR_PTR(-ENOMEM);
	buffer = &fixed->buffer;
	err = drm_gem_object_init(&sim->drm, &buffer->tbo.base, PAGE_ALIGN(size));
	if (err) {
		kfree(fixed);
		return ERR_PTR(err);
	}
	buffer->tbo.base.funcs = &gem_funcs;
	buffer->tbo.page_alignment = PFN_UP(alignment);
	buffer->domains = domains;
	buffer->flags = flags;
	err = drm_gem_create_mmap_offset(&buffer->tbo.base) ?: allocate(sim, fixed);
	if (err)
		drm_gem_object_put(&buffer->tbo.base);
	return err ? ERR_PTR(err) : buffer;
}

static void memory_fini(struct drm_device *drm, void *unused)
{
	sim_vram_fini(to_sim(drm));
}

int sim_memory_init(struct sim_device *sim)
{
	sim->ttm.gtt.size = totalram_pages() / 2;
	sim_vram_init(sim);
	return drmm_add_action_or_reset(&sim->drm, memory_fini, NULL);
}
