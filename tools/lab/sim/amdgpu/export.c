// SPDX-License-Identifier: GPL-2.0-only
/* The dma-buf exporter, modelled on amdgpu_dma_buf.c both before and after Linux 6.15. */
#include <linux/dma-mapping.h>
#include <linux/pci-p2pdma.h>
#include <linux/pm_runtime.h>

#include <drm/drm_prime.h>

#include "sim.h"

void sim_invalidate(struct sim_buffer *buffer)
{
	struct dma_buf *dmabuf = buffer->tbo.base.dma_buf;

	if (!dmabuf)
		return;
#if SIM_NEW_KERNEL
	dma_buf_invalidate_mappings(dmabuf);
#else
	dma_buf_move_notify(dmabuf);
#endif
}

static u64 next_entry(struct sim_buffer *buffer, u64 offset, u64 end, phys_addr_t *address)
{
	u64 size, at = sim_vram_locate(buffer->tbo.resource, offset, &size);

	*address = sim_vram_reported_address(to_sim(buffer->tbo.base.dev), at);
	return min3(size, end - offset, (u64)SZ_2G);
}

/* Maps each block separately, as one entry. Adjacent blocks are not merged. */
static struct sg_table *map_vram(struct sim_buffer *buffer, u64 start, u64 end, struct device *dev,
				 enum dma_data_direction direction)
{
	struct sg_table *table = kzalloc(sizeof(*table), GFP_KERNEL);
	struct scatterlist *sg;
	phys_addr_t address;
	int i, count = 0;
	u64 offset;

	for (offset = start; offset < end; count++)
		offset += next_entry(buffer, offset, end, &address);
	if (!table || sg_alloc_table(table, count, GFP_KERNEL)) {
		kfree(table);
		return ERR_PTR(-ENOMEM);
	}
	for_each_sgtable_sg(table, sg, i) {
		u64 size = next_entry(buffer, start, end, &address);

		sg_dma_address(sg) = dma_map_resource(dev, address, size, direction,
						      DMA_ATTR_SKIP_CPU_SYNC);
		if (dma_mapping_error(dev, sg_dma_address(sg))) {
			sim_unmap(table, dev, direction);
			return ERR_PTR(-ENOMEM);
		}
		sg->length = size;
		sg_dma_len(sg) = size;
		start += size;
	}
	return table;
}

/* Maps a page-aligned range of a buffer that is in VRAM or GTT. */
struct sg_table *sim_map(struct sim_buffer *buffer, u64 offset, u64 length, struct device *dev,
			 enum dma_data_direction direction)
{
	struct sg_table *table;

	if (sim_in_vram(buffer))
		return map_vram(buffer, offset, offset + length, dev, direction);

	table = drm_prime_pages_to_sg(buffer->tbo.base.dev,
				      buffer->tbo.ttm->pages + (offset >> PAGE_SHIFT),
				      length >> PAGE_SHIFT);
	if (!IS_ERR(table) && dma_map_sgtable(dev, table, direction, DMA_ATTR_SKIP_CPU_SYNC)) {
		sg_free_table(table);
		kfree(table);
		return ERR_PTR(-EBUSY);
	}
	return table;
}

void sim_unmap(struct sg_table *table, struct device *dev, enum dma_data_direction direction)
{
	struct scatterlist *sg;
	int i;

	if (sg_page(table->sgl)) {
		dma_unmap_sgtable(dev, table, direction, 0);
	} else {
		for_each_sgtable_sg(table, sg, i)
			if (sg->length)
				dma_unmap_resource(dev, sg_dma_address(sg), sg->length, direction,
						   DMA_ATTR_SKIP_CPU_SYNC);
	}
	sg_free_table(table);
	kfree(table);
}

static int attach(struct dma_buf *dmabuf, struct dma_buf_attachment *attachment)
{
	struct pci_dev *gpu = to_pci_dev(to_buffer(dmabuf->priv)->tbo.base.dev->dev);

	if (pm_runtime_suspended(&gpu->dev) || pci_p2pdma_distance(gpu, attachment->dev, false) < 0)
		attachment->peer2peer = false;
	return 0;
}

static int pin(struct dma_buf_attachment *attachment)
{
	struct dma_buf *dmabuf = attachment->dmabuf;
	struct sim_buffer *buffer = to_buffer(dmabuf->priv);
	u32 domains = AMDGPU_GEM_DOMAIN_GTT;

	if (sim_switches.export_vram)
		domains |= buffer->domains;
	list_for_each_entry(attachment, &dmabuf->attachments, node)
		if (!attachment->peer2peer)
			domains &= ~AMDGPU_GEM_DOMAIN_VRAM;
	if (domains & AMDGPU_GEM_DOMAIN_VRAM)
		buffer->flags |= AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
	return sim_pin(buffer, domains);
}

static void unpin(struct dma_buf_attachment *attachment)
{
	ttm_bo_unpin(&to_buffer(attachment->dmabuf->priv)->tbo);
}

static struct sg_table *map(struct dma_buf_attachment *attachment,
			    enum dma_data_direction direction)
{
	struct sim_buffer *buffer = to_buffer(attachment->dmabuf->priv);
	u32 domains = AMDGPU_GEM_DOMAIN_GTT;
	int err;

	if (!buffer->tbo.pin_count) {
		if (buffer->domains & AMDGPU_GEM_DOMAIN_VRAM && attachment->peer2peer) {
			buffer->flags |= AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
			domains |= AMDGPU_GEM_DOMAIN_VRAM;
		}
		sim_place(buffer, domains);
		err = sim_validate(buffer);
		if (err)
			return ERR_PTR(err);
	} else if (sim_in_vram(buffer) && !sim_switches.export_vram) {
		return ERR_PTR(-EBUSY);
	}
	return sim_map(buffer, 0, buffer->tbo.base.size, attachment->dev, direction);
}

static void unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
		  enum dma_data_direction direction)
{
	sim_unmap(table, attachment->dev, direction);
}

static const struct dma_buf_ops dmabuf_ops = {
	.attach = attach,
	.pin = pin,
	.unpin = unpin,
	.map_dma_buf = map,
	.unmap_dma_buf = unmap,
	.release = drm_gem_dmabuf_release,
	.mmap = drm_gem_dmabuf_mmap,
};

struct dma_buf *sim_export(struct drm_gem_object *gem, int flags)
{
	struct dma_buf *dmabuf;

	if (to_buffer(gem)->flags & AMDGPU_GEM_CREATE_VM_ALWAYS_VALID)
		return ERR_PTR(-EPERM);
	dmabuf = drm_gem_prime_export(gem, flags);
	if (!IS_ERR(dmabuf))
		dmabuf->ops = &dmabuf_ops;
	return dmabuf;
}

/* Imports only this device's own buffers, and returns the original GEM object. */
struct drm_gem_object *sim_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct drm_gem_object *gem = dmabuf->priv;

	if (dmabuf->ops != &dmabuf_ops || gem->dev != drm)
		return ERR_PTR(-EINVAL);
	drm_gem_object_get(gem);
	return gem;
}

/* Returns a dma-buf's buffer with a GEM reference. The caller's DRM file keeps the device alive. */
struct sim_buffer *sim_buffer_of_fd(struct drm_device *drm, int fd)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);
	struct drm_gem_object *gem;

	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);
	gem = sim_import(drm, dmabuf);
	dma_buf_put(dmabuf);
	return IS_ERR(gem) ? ERR_CAST(gem) : to_buffer(gem);
}
