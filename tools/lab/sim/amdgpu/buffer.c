// SPDX-License-Identifier: GPL-2.0-only
/* GEM objects, modelled on amdgpu_gem.c. */
#include <drm/drm_gem_ttm_helper.h>

#include "sim.h"

static vm_fault_t make_visible(struct sim_buffer *buffer)
{
	buffer->flags |= AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
	if (!sim_in_vram(buffer) ||
	    sim_vram_is_visible(to_sim(buffer->tbo.base.dev), buffer->tbo.resource))
		return 0;
	if (buffer->tbo.pin_count)
		return VM_FAULT_SIGBUS;
	sim_place(buffer, AMDGPU_GEM_DOMAIN_VRAM | AMDGPU_GEM_DOMAIN_GTT);
	buffer->places[0].flags |= TTM_PL_FLAG_DESIRED;
	return sim_validate(buffer) ? VM_FAULT_SIGBUS : 0;
}

static vm_fault_t fault(struct vm_fault *vmf)
{
	struct ttm_buffer_object *tbo = vmf->vma->vm_private_data;
	struct sim_buffer *buffer = to_buffer(&tbo->base);
	pgprot_t protection = vmf->vma->vm_page_prot;
	vm_fault_t result = ttm_bo_vm_reserve(tbo, vmf);
	int cookie;

	if (result)
		return result;
	if (drm_dev_enter(tbo->base.dev, &cookie)) {
		buffer->faulting = current;
		result = make_visible(buffer) ?:
			 ttm_bo_vm_fault_reserved(vmf, protection, TTM_BO_VM_NUM_PREFAULT);
		drm_dev_exit(cookie);
	} else {
		result = ttm_bo_vm_dummy_page(vmf, protection);
	}
	/* In this case TTM has dropped the lock, and the buffer may have been freed. */
	if (result == VM_FAULT_RETRY && !(vmf->flags & FAULT_FLAG_RETRY_NOWAIT))
		return result;
	buffer->faulting = NULL;
	dma_resv_unlock(tbo->base.resv);
	return result;
}

static const struct vm_operations_struct vm_ops = {
	.fault = fault,
	.open = ttm_bo_vm_open,
	.close = ttm_bo_vm_close,
};

static int map_buffer(struct drm_gem_object *gem, struct vm_area_struct *vma)
{
	if (to_buffer(gem)->flags & AMDGPU_GEM_CREATE_NO_CPU_ACCESS)
		return -EPERM;
	return drm_gem_ttm_mmap(gem, vma);
}

static void free_buffer(struct drm_gem_object *gem)
{
#if SIM_NEW_KERNEL
	ttm_bo_fini(&to_buffer(gem)->tbo);
#else
	ttm_bo_put(&to_buffer(gem)->tbo);
#endif
}

static const struct drm_gem_object_funcs gem_funcs = {
	.free = free_buffer,
	.export = sim_export,
	.mmap = map_buffer,
	.vm_ops = &vm_ops,
};

static void destroy(struct ttm_buffer_object *tbo)
{
	struct sim_buffer *buffer = to_buffer(&tbo->base);

	drm_gem_object_release(&tbo->base);
	kfree(buffer);
}

/* Like amdgpu's, a buffer holds no reference to the device: its files and dma-bufs do. */
struct sim_buffer *sim_buffer_create(struct sim_device *sim, u64 size, u32 alignment, u32 domains,
				     u64 flags)
{
	struct ttm_operation_ctx context = { .interruptible = true };
	struct sim_buffer *buffer;
	int err;

	if (!size || (alignment > PAGE_SIZE && !is_power_of_2(PFN_UP(alignment))))
		return ERR_PTR(-EINVAL);
	if (size >= sim->vram_size)
		return ERR_PTR(-ENOMEM);
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	drm_gem_private_object_init(&sim->drm, &buffer->tbo.base, PAGE_ALIGN(size));
	buffer->tbo.base.funcs = &gem_funcs;
	buffer->domains = domains;
	buffer->flags = flags;
	sim_place(buffer, domains);

	/* On failure this calls destroy(). */
	err = ttm_bo_init_reserved(&sim->ttm, &buffer->tbo, ttm_bo_type_device, &buffer->placement,
				   PFN_UP(alignment), &context, NULL, NULL, destroy);
	if (err)
		return ERR_PTR(err);
	if (sim_in_vram(buffer))
		sim_vram_clear(sim, buffer->tbo.resource);
	ttm_bo_unreserve(&buffer->tbo);
	/* From here on the flag is only a hint, which a fault sets again. */
	buffer->flags &= ~AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
	return buffer;
}
