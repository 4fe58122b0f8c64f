// SPDX-License-Identifier: GPL-2.0-only
/* GEM objects: amdgpu_gem.c. */
#include <linux/dma-fence.h>

#include <drm/drm_gem_ttm_helper.h>

#include "sim.h"

/* A clear that the GPU has yet to do. Whoever does not wait for its fence loses what they wrote. */
struct late_clear {
	struct dma_fence fence; /* first, so that freeing it frees all */
	spinlock_t lock; /* the fence's */
	struct delayed_work work;
	struct sim_device *sim;
	struct ttm_resource *resource;
};

static atomic_t late_clears;

static const char *fence_name(struct dma_fence *fence)
{
	return "amdgpu";
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_name,
	.get_timeline_name = fence_name,
};

/* TTM neither moves nor frees the resource before the fence has signalled. */
static void run_late_clear(struct work_struct *work)
{
	struct late_clear *clear = container_of(work, struct late_clear, work.work);

	sim_vram_fill(clear->sim, clear->resource, 0);
	dma_fence_signal(&clear->fence);
	dma_fence_put(&clear->fence);
	if (atomic_dec_and_test(&late_clears))
		wake_up_var(&late_clears);
}

void sim_buffer_flush_clears(void)
{
	wait_var_event(&late_clears, !atomic_read(&late_clears));
}

static int clear_vram(struct sim_device *sim, struct sim_buffer *buffer)
{
	unsigned int delay = READ_ONCE(sim_switches.clear_delay_ms);
	struct dma_resv *resv = buffer->tbo.base.resv;
	struct late_clear *clear;

	if (!delay) {
		if (buffer->flags & AMDGPU_GEM_CREATE_VRAM_CLEARED)
			sim_vram_fill(sim, buffer->tbo.resource, 0);
		return 0;
	}
	if (dma_resv_reserve_fences(resv, 1))
		return -ENOMEM;
	clear = kzalloc(sizeof(*clear), GFP_KERNEL);
	if (!clear)
		return -ENOMEM;
	clear->sim = sim;
	clear->resource = buffer->tbo.resource;
	spin_lock_init(&clear->lock);
	dma_fence_init(&clear->fence, &fence_ops, &clear->lock, dma_fence_context_alloc(1), 1);
	dma_resv_add_fence(resv, &clear->fence, DMA_RESV_USAGE_KERNEL);
	atomic_inc(&late_clears);
	INIT_DELAYED_WORK(&clear->work, run_late_clear);
	schedule_delayed_work(&clear->work, msecs_to_jiffies(delay));
	return 0;
}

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
	/* TTM has then dropped the lock, and the buffer may be gone. */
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

	scoped_guard(mutex, &to_sim(tbo->base.dev)->buffers_lock)
		list_del(&buffer->link);
	drm_gem_object_release(&tbo->base);
	kfree(buffer);
}

/* Like amdgpu's, a buffer holds no reference to the device: its files and dma-bufs do. */
struct sim_buffer *sim_buffer_create(struct sim_device *sim, u64 size, u32 domains, u64 flags)
{
	struct ttm_operation_ctx context = { .interruptible = true };
	struct sim_buffer *buffer;
	int err;

	if (!size || size > sim->vram_size)
		return ERR_PTR(size ? -ENOMEM : -EINVAL);
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	drm_gem_private_object_init(&sim->drm, &buffer->tbo.base, PAGE_ALIGN(size));
	buffer->tbo.base.funcs = &gem_funcs;
	buffer->domains = domains;
	buffer->flags = flags;
	sim_place(buffer, domains);
	scoped_guard(mutex, &sim->buffers_lock)
		list_add(&buffer->link, &sim->buffers);

	/* On failure this calls destroy(). */
	err = ttm_bo_init_reserved(&sim->ttm, &buffer->tbo, ttm_bo_type_device, &buffer->placement,
				   0, &context, NULL, NULL, destroy);
	if (err)
		return ERR_PTR(err);
	err = sim_in_vram(buffer) ? clear_vram(sim, buffer) : 0;
	ttm_bo_unreserve(&buffer->tbo);
	if (err) {
		drm_gem_object_put(&buffer->tbo.base);
		return ERR_PTR(err);
	}
	return buffer;
}
