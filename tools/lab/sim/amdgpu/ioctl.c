// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that libp2p and libdrm_amdgpu need, and the simulator's own. */
#include <linux/module.h>
#include <linux/uaccess.h>

#include <drm/drm_prime.h>
#include <sim_amdgpu.h>

#include "sim.h"

/* The flags that amdgpu accepts from user space, except encryption, which most GPUs disable. */
#define OLD_FLAGS (AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED | AMDGPU_GEM_CREATE_NO_CPU_ACCESS | \
		   AMDGPU_GEM_CREATE_CPU_GTT_USWC | AMDGPU_GEM_CREATE_VRAM_CLEARED | \
		   AMDGPU_GEM_CREATE_VM_ALWAYS_VALID | AMDGPU_GEM_CREATE_EXPLICIT_SYNC | \
		   AMDGPU_GEM_CREATE_GFX12_DCC | AMDGPU_GEM_CREATE_DISCARDABLE)
#define NEW_FLAGS (AMDGPU_GEM_CREATE_VRAM_WIPE_ON_RELEASE | AMDGPU_GEM_CREATE_COHERENT | \
		   AMDGPU_GEM_CREATE_UNCACHED | AMDGPU_GEM_CREATE_EXT_COHERENT)

static int create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	union drm_amdgpu_gem_create *arg = data;
	u64 flags = arg->in.domain_flags;
	u32 domains = arg->in.domains;
	struct sim_buffer *buffer;
	u32 handle;
	int err;

	if (flags & ~(u64)(OLD_FLAGS | (SIM_NEW_KERNEL ? NEW_FLAGS : 0)))
		return -EINVAL;
	if (!domains || arg->in.domains & ~(u64)(AMDGPU_GEM_DOMAIN_VRAM | AMDGPU_GEM_DOMAIN_GTT))
		return -EINVAL;

	/* Before it fails, amdgpu silently drops the CPU access flag and then falls back to GTT. */
	for (;;) {
		buffer = sim_buffer_create(to_sim(drm), arg->in.bo_size, arg->in.alignment, domains,
					   flags);
		if (!IS_ERR(buffer))
			break;
		if (PTR_ERR(buffer) == -ERESTARTSYS)
			return -ERESTARTSYS;
		if (flags & AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED)
			flags &= ~AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
		else if (domains == AMDGPU_GEM_DOMAIN_VRAM)
			domains |= AMDGPU_GEM_DOMAIN_GTT;
		else
			return PTR_ERR(buffer);
	}

	err = drm_gem_handle_create(file, &buffer->tbo.base, &handle);
	drm_gem_object_put(&buffer->tbo.base);
	if (err)
		return err;
	memset(arg, 0, sizeof(*arg));
	arg->out.handle = handle;
	return 0;
}

static int mmap_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	union drm_amdgpu_gem_mmap *arg = data;

	return drm_gem_dumb_map_offset(file, drm, arg->in.handle, &arg->out.addr_ptr);
}

static int op_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_amdgpu_gem_op *arg = data;
	struct drm_amdgpu_gem_create_in created;
	struct drm_gem_object *gem;

	if (arg->op != AMDGPU_GEM_OP_GET_GEM_CREATE_INFO)
		return -EINVAL;
	gem = drm_gem_object_lookup(file, arg->handle);
	if (!gem)
		return -ENOENT;
	created = (struct drm_amdgpu_gem_create_in){
		.bo_size = gem->size,
		.alignment = PFN_PHYS(to_buffer(gem)->tbo.page_alignment),
		.domains = to_buffer(gem)->domains,
		.domain_flags = to_buffer(gem)->flags,
	};
	drm_gem_object_put(gem);
	return copy_to_user(u64_to_user_ptr(arg->value), &created, sizeof(created)) ? -EFAULT : 0;
}

static int info_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_device *sim = to_sim(drm);
	struct drm_amdgpu_info *arg = data;
	union {
		u32 word;
		struct drm_amdgpu_info_device device;
		struct drm_amdgpu_info_vram_gtt sizes;
	} answer;

	memset(&answer, 0, sizeof(answer));
	switch (arg->query) {
	case AMDGPU_INFO_ACCEL_WORKING:
		answer.word = 1;
		break;
	case AMDGPU_INFO_READ_MMR_REG:
	case AMDGPU_INFO_VRAM_LOST_COUNTER:
		break;
	case AMDGPU_INFO_DEV_INFO:
		answer.device.device_id = to_pci_dev(drm->dev)->device;
		answer.device.family = AMDGPU_FAMILY_AI;
		answer.device.ids_flags = sim_is_integrated(sim) ? AMDGPU_IDS_FLAGS_FUSION : 0;
		answer.device.virtual_address_offset = SZ_2M;
		answer.device.virtual_address_max = BIT_ULL(47);
		answer.device.virtual_address_alignment = PAGE_SIZE;
		answer.device.gart_page_size = PAGE_SIZE;
		break;
	case AMDGPU_INFO_VRAM_GTT:
		answer.sizes.vram_size = sim->vram_size;
		answer.sizes.vram_cpu_accessible_size = sim->visible_size;
		answer.sizes.gtt_size = ttm_manager_type(&sim->ttm, TTM_PL_TT)->size << PAGE_SHIFT;
		break;
	default:
		return -EINVAL;
	}
	return copy_to_user(u64_to_user_ptr(arg->return_pointer), &answer,
			    min_t(size_t, arg->return_size, sizeof(answer))) ? -EFAULT : 0;
}

static int where_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_amdgpu_where *arg = data;
	struct sim_buffer *buffer = sim_buffer_of_fd(drm, arg->dmabuf);

	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	dma_resv_lock(buffer->tbo.base.resv, NULL);
	*arg = (struct sim_amdgpu_where){
		.dmabuf = arg->dmabuf,
		.in_vram = sim_in_vram(buffer),
		.pin_count = buffer->tbo.pin_count,
	};
	dma_resv_unlock(buffer->tbo.base.resv);
	drm_gem_object_put(&buffer->tbo.base);
	return 0;
}

static int access_page(struct sim_buffer *buffer, u64 offset, void *page, size_t length, bool write)
{
	struct dma_resv *resv = buffer->tbo.base.resv;
	int err = 0;

	dma_resv_lock(resv, NULL);
	sim_wait_for_moves(resv);
	if (buffer->tbo.resource->mem_type == TTM_PL_SYSTEM) {
		sim_place(buffer, AMDGPU_GEM_DOMAIN_GTT);
		err = sim_validate(buffer);
	}
	if (!err)
		sim_copy(buffer, buffer->tbo.resource, offset, page, length, write);
	dma_resv_unlock(resv);
	return err;
}

static int access_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	void *page __free(kfree) = kzalloc(PAGE_SIZE, GFP_KERNEL);
	struct sim_amdgpu_access *arg = data;
	struct sim_buffer *buffer;
	u64 done, part;
	int err = 0;

	buffer = page ? sim_buffer_of_fd(drm, arg->dmabuf) : ERR_PTR(-ENOMEM);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	if (size_add(arg->offset, arg->length) > buffer->tbo.base.size)
		err = -EINVAL;
	for (done = 0; !err && done < arg->length; done += part) {
		void __user *user = u64_to_user_ptr(arg->data + done);

		part = min_t(u64, arg->length - done, PAGE_SIZE - offset_in_page(arg->offset + done));
		if (arg->write && copy_from_user(page, user, part))
			err = -EFAULT;
		else
			err = access_page(buffer, arg->offset + done, page, part, arg->write);
		if (!err && !arg->write && copy_to_user(user, page, part))
			err = -EFAULT;
	}
	drm_gem_object_put(&buffer->tbo.base);
	return err;
}

static const struct drm_ioctl_desc ioctls[] = {
	DRM_IOCTL_DEF_DRV(AMDGPU_GEM_CREATE, create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(AMDGPU_GEM_MMAP, mmap_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(AMDGPU_GEM_OP, op_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(AMDGPU_INFO, info_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(SIM_AMDGPU_ADDRESS, sim_address_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(SIM_AMDGPU_WHERE, where_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(SIM_AMDGPU_ACCESS, access_ioctl, DRM_RENDER_ALLOW),
};

DEFINE_DRM_GEM_FOPS(fops);

struct drm_driver sim_drm_driver = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.postclose = sim_forget_addresses,
	.gem_prime_import = sim_import,
#if SIM_OLD_KERNEL
	.prime_handle_to_fd = drm_gem_prime_handle_to_fd,
	.prime_fd_to_handle = drm_gem_prime_fd_to_handle,
	.gem_prime_mmap = drm_gem_prime_mmap,
	.date = "0",
#endif
	.ioctls = ioctls,
	.num_ioctls = ARRAY_SIZE(ioctls),
	.fops = &fops,
	.name = "amdgpu",
	.desc = "Simulated AMD GPU",
	.major = 3,
	.minor = 59,
};
