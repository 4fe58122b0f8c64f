/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A TTM driver that presents QEMU's ivshmem as an AMD GPU. It follows the rules by which amdgpu in
 * Linux 6.12 and 7.3 places, pins and exports buffers, and it runs no GPU code. Use it only for
 * cases that the stock driver cannot reproduce in the lab. tests/lab/conformance.sh checks that the
 * two behave alike.
 */
#ifndef _SIM_H
#define _SIM_H

#include <linux/dma-buf.h>
#include <linux/pci.h>
#include <linux/sizes.h>
#include <linux/version.h>

#include <drm/amdgpu_drm.h>
#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_mm.h>

/* The lab runs this on 5.10, on 6.12 and on the newest kernel, and on nothing between. */
#define SIM_LINUX_MAJOR (LINUX_VERSION_CODE >> 16)
#define SIM_OLD_KERNEL (SIM_LINUX_MAJOR < 6)
#define SIM_NEW_KERNEL (SIM_LINUX_MAJOR > 6)

#if SIM_OLD_KERNEL
#include "old_kernel.h"
#else
#include <drm/ttm/ttm_bo.h>
#include <drm/ttm/ttm_placement.h>
#include <drm/ttm/ttm_tt.h>

static inline void sim_wait_for_moves(struct dma_resv *resv)
{
	dma_resv_wait_timeout(resv, DMA_RESV_USAGE_KERNEL, false, MAX_SCHEDULE_TIMEOUT);
}
#endif

#define SIM_VRAM_BAR 0
#define SIM_DOORBELL_BAR 2
#define SIM_DOORBELL_SIZE SZ_2M

enum sim_misplace { SIM_MISPLACE_NONE, SIM_MISPLACE_RAM, SIM_MISPLACE_DOORBELL, SIM_MISPLACE_BEYOND };

struct sim_switches {
	unsigned int bar_mb;
	unsigned int max_block_kb;
	unsigned int integrated_bus;
	enum sim_misplace misplace;
	bool export_vram;
	bool partitioned;
};

struct sim_device {
	struct drm_device drm;
	struct ttm_device ttm;

	struct resource ivshmem[SIM_DOORBELL_BAR + 1];	/* the real BARs */
	phys_addr_t aperture;
	u64 visible_size;
	u64 vram_size;
	void __iomem *visible;
	void __iomem *invisible;

	struct ttm_resource_manager vram;
	struct mutex vram_lock;		/* vram_blocks */
	struct drm_mm vram_blocks;
};

struct sim_buffer {
	struct ttm_buffer_object tbo;
	struct ttm_place places[2];
	struct ttm_placement placement;
	u64 flags;			/* AMDGPU_GEM_CREATE_* */
	u32 domains;			/* preferred; AMDGPU_GEM_DOMAIN_* */
	struct task_struct *faulting;
};

static inline struct sim_device *to_sim(struct drm_device *drm)
{
	return container_of(drm, struct sim_device, drm);
}

static inline struct sim_buffer *to_buffer(struct drm_gem_object *gem)
{
	return container_of(gem, struct sim_buffer, tbo.base);
}

static inline bool sim_in_vram(const struct sim_buffer *buffer)
{
	return buffer->tbo.resource && buffer->tbo.resource->mem_type == TTM_PL_VRAM;
}

/* switches.c */
extern struct sim_switches sim_switches;
void sim_apply_taint(void);
bool sim_is_integrated(const struct sim_device *sim);

/* vram.c */
void sim_vram_init(struct sim_device *sim);
void sim_vram_fini(struct sim_device *sim);
u64 sim_vram_locate(struct ttm_resource *resource, u64 offset, u64 *left_in_block);
bool sim_vram_is_visible(struct sim_device *sim, struct ttm_resource *resource);
phys_addr_t sim_vram_reported_address(struct sim_device *sim, u64 vram_offset);
void __iomem *sim_vram_pointer(struct sim_device *sim, u64 vram_offset);
void sim_vram_clear(struct sim_device *sim, struct ttm_resource *resource);

/* memory.c or fixed_buffer.c; a buffer's reservation lock must be held */
int sim_memory_init(struct sim_device *sim);
void sim_place(struct sim_buffer *buffer, u32 domains);
int sim_validate(struct sim_buffer *buffer);
int sim_pin(struct sim_buffer *buffer, u32 domains);

/* copy.c */
void sim_copy(struct sim_buffer *buffer, struct ttm_resource *resource, u64 offset, void *data,
	      size_t length, bool write);

/* buffer.c or fixed_buffer.c */
struct sim_buffer *sim_buffer_create(struct sim_device *sim, u64 size, u32 alignment, u32 domains,
				     u64 flags);

/* export.c */
struct dma_buf *sim_export(struct drm_gem_object *gem, int flags);
struct drm_gem_object *sim_import(struct drm_device *drm, struct dma_buf *dmabuf);
struct sim_buffer *sim_buffer_of_fd(struct drm_device *drm, int fd);
void sim_invalidate(struct sim_buffer *buffer);
struct sg_table *sim_map(struct sim_buffer *buffer, u64 offset, u64 length, struct device *dev,
			 enum dma_data_direction direction);
void sim_unmap(struct sg_table *table, struct device *dev, enum dma_data_direction direction);

/* rdma.c */
int sim_address_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
void sim_forget_addresses(struct drm_device *drm, struct drm_file *file);

/* ioctl.c */
extern struct drm_driver sim_drm_driver;

#endif /* _SIM_H */
