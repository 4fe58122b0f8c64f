/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Between the core and a pin route. A route only pins, and says where the pages are; the core
 * proves, maps and accounts. Private to gpup2p's own modules, which are always built together.
 */
#ifndef GPUP2P_ROUTE_H
#define GPUP2P_ROUTE_H

#include <linux/gpup2p.h>
#include <linux/scatterlist.h>

#include "compat/compat.h"
#include "version.h"

struct dma_buf;

/* A growing list of address ranges, in the buffer's order. */
struct gpup2p_ranges {
	struct gpup2p_segment *at;
	u32 count;
	u32 room;
};

/**
 * struct gpup2p_claim - one route's hold on a range of VRAM
 * @peer: the card
 * @dmabuf: the buffer, or NULL
 * @offset: of the range in @dmabuf; whole pages
 * @gpu_address: of the range in the calling process's KFD address space, or 0; whole pages
 * @length: whole pages
 * @flags: GPUP2P_PIN_*
 * @one_piece: the caller needs one bus range, and no IOMMU can make one of several pieces
 * @priv: the route's own
 * @phys: the range's physical addresses: from a route that maps nothing, or else from the proof
 * @sgt: from a route whose exporter has mapped the pages for @peer
 * @sgt_offset: where the range starts in @sgt
 * @gpu: set by gpup2p_claim_gem_gpu(), or else by the proof
 * @bar: the BAR of @gpu that is its VRAM aperture
 * @aperture: that BAR's physical range
 */
struct gpup2p_claim {
	struct pci_dev *peer;
	struct dma_buf *dmabuf;
	u64 offset;
	u64 gpu_address;
	u64 length;
	u32 flags;
	bool one_piece;

	void *priv;
	struct gpup2p_ranges phys;
	struct sg_table *sgt;
	u64 sgt_offset;

	struct pci_dev *gpu;
	u32 bar;
	struct gpup2p_segment aperture;
};

/**
 * struct gpup2p_route - a way to pin
 * @id: its number in the ioctls
 * @owner: held while it has pins
 * @accepts: refuses at once, and without touching it, a buffer that the route cannot serve
 * @exports: for a route that may not name the GPU: whether the buffer may belong to @pdev
 * @pin: leaves nothing behind if it fails
 * @unmap: for a route that yields @sgt; ends that mapping. The pages must stay pinned.
 * @unpin: called after @unmap and the IOTLB flush
 */
struct gpup2p_route {
	enum gpup2p_route_id id;
	struct module *owner;
	int (*accepts)(const struct gpup2p_claim *claim, struct gpup2p_refusal *why);
	bool (*exports)(const struct gpup2p_claim *claim, const struct pci_dev *pdev,
			const struct pci_driver *driver);
	int (*pin)(struct gpup2p_claim *claim, struct gpup2p_refusal *why);
	void (*unmap)(struct gpup2p_claim *claim);
	void (*unpin)(struct gpup2p_claim *claim);
};

/**
 * struct gpup2p_gpu_driver - the traits of a known GPU driver; core/gpu_drivers.c has the table
 * @name: the name of its module, its PCI driver and its DRM driver, which must all be the same
 * @vram_bar: the BAR that is its VRAM aperture. For an unknown driver, the largest BAR is used.
 * @built_in: it is built into this kernel, so its dma-bufs have no owner module
 * @embeds_ttm: the in-tree driver embeds every GEM object in a struct ttm_buffer_object, so the ttm
 *	backend may pin its buffers
 * @has_amd_rdma: the buffers that the amd_rdma backend pins may belong to its devices
 * @pin_may_move: dma_buf_pin() may move its buffers to system RAM, so the dmabuf backend requires
 *	GPUP2P_PIN_MAY_MOVE
 */
struct gpup2p_gpu_driver {
	const char *name;
	u32 vram_bar;
	bool built_in;
	bool embeds_ttm;
	bool has_amd_rdma;
	bool pin_may_move;
};

/* Returns NULL for a driver that is not in the table. */
const struct gpup2p_gpu_driver *gpup2p_gpu_driver_find(const char *name);

int gpup2p_route_register(const struct gpup2p_route *route);
void gpup2p_route_unregister(const struct gpup2p_route *route);

/*
 * For the dma-buf of a GEM object on a PCI device: names that device as the GPU. The core wakes it,
 * keeps it awake and watches for its removal until the unpin.
 */
int gpup2p_claim_gem_gpu(struct gpup2p_claim *claim, struct gpup2p_refusal *why);

/* Waits, for a bounded time, until the driver has finished moving and clearing the dma-buf. */
int gpup2p_claim_wait_moves(const struct gpup2p_claim *claim, struct gpup2p_refusal *why);

/* The exporter wants the pages back. Takes no lock that is held around pinning. */
void gpup2p_claim_invalidate(struct gpup2p_claim *claim);

/* Appends a range, merged into the last one if it continues that. */
int gpup2p_ranges_add(struct gpup2p_ranges *ranges, u64 address, u64 length);
/* Appends the DMA addresses of part of @sgt, which may have no pages and no orig_nents. */
int gpup2p_ranges_from_sgt(struct gpup2p_ranges *ranges, struct sg_table *sgt, u64 offset,
			   u64 length);

/* Each records a refusal, and returns the errno that goes with its reason. */
int gpup2p_refuse_with(struct gpup2p_refusal *why, enum gpup2p_reason reason, u64 value, u64 limit);
/* For the errno of somebody else's call: @otherwise, unless it tells of memory or a signal. */
int gpup2p_refuse_errno(struct gpup2p_refusal *why, int error, enum gpup2p_reason otherwise);

static inline int gpup2p_refuse(struct gpup2p_refusal *why, enum gpup2p_reason reason)
{
	return gpup2p_refuse_with(why, reason, 0, 0);
}

static inline bool gpup2p_range_within(const struct gpup2p_segment *outer, u64 address, u64 length)
{
	return address >= outer->address && length <= outer->length &&
	       address - outer->address <= outer->length - length;
}

#endif
