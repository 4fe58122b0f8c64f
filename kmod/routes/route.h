/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interface between the core and a route. A route only pins a buffer and reports its pages. The
 * core verifies their placement, maps them and accounts for them.
 *
 * This interface is private to gpup2p's own modules, which are always built together. Its symbols
 * are exported in the GPUP2P_INTERNAL namespace.
 */
#ifndef GPUP2P_ROUTE_H
#define GPUP2P_ROUTE_H

#include <linux/gpup2p.h>
#include <linux/scatterlist.h>

#include "compat/compat.h"
#include "version.h"

struct dma_buf;

/* A growable array of address ranges, in buffer order. @room is its capacity. */
struct gpup2p_ranges {
	struct gpup2p_segment *at;
	u32 count;
	u32 room;
};

/**
 * struct gpup2p_claim - a range of VRAM to pin, and the result of pinning it
 * @peer: the card
 * @dmabuf: the buffer, or NULL
 * @offset: page-aligned offset of the range in @dmabuf
 * @gpu_address: page-aligned address of the range in the calling process's KFD address space, or 0
 * @length: length of the range, a multiple of the page size
 * @flags: GPUP2P_PIN_* flags
 * @one_piece: the range must be physically contiguous, because the caller needs one bus range and
 *	no IOMMU can join separate ranges
 * @priv: private data of the route
 * @phys: physical ranges, set by a route that does not map, or else by the placement check
 * @sgt: set by a route whose exporter has mapped the pages for @peer
 * @sgt_offset: offset of the range in @sgt
 * @gpu: the GPU, set by gpup2p_claim_gem_gpu() or else by the placement check
 * @bar: the BAR of @gpu that is its VRAM aperture
 * @aperture: the physical range of that BAR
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
 * struct gpup2p_route - one way of pinning a buffer
 * @id: its ID in the ioctls. core/pin/route_table.c sets its priority.
 * @owner: its module, to which the core holds a reference for each pin that is not kept
 * @accepts: returns an error, without side effects, if the route cannot handle the buffer
 * @exports: returns whether the buffer may belong to @pdev, which is bound to @driver. Required
 *	unless the route always calls gpup2p_claim_gem_gpu() and has no @unmap.
 * @pin: pins the range and sets either phys or sgt in the claim. On failure, it leaves nothing
 *	pinned or mapped.
 * @unmap: removes the exporter's mapping and leaves the pages pinned. Required if @pin sets sgt,
 *	and NULL otherwise.
 * @unpin: unpins the range. Called after @unmap and the IOTLB flush.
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
 * struct gpup2p_gpu_driver - a known GPU driver's traits; core/pin/gpu_drivers.c has the table
 * @name: the name of its module, its PCI driver and its DRM driver, which must all be the same
 * @vram_bar: the BAR that is its VRAM aperture. For an unknown driver, the largest BAR is used.
 * @built_in: it is built into this kernel, so its dma-bufs have no owner module
 * @embeds_ttm: the in-tree driver embeds every GEM object in a struct ttm_buffer_object, so the ttm
 *	route may pin its buffers
 * @has_amd_rdma: the buffers that the amd_rdma route pins may belong to its devices
 * @pin_may_move: dma_buf_pin() may move its buffers to system RAM, so the dmabuf route requires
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
 * Sets claim->gpu for a dma-buf that is a GEM object of a PCI device. Until the buffer is unpinned,
 * the core keeps that GPU runtime-resumed, and revokes the pin if the GPU is unbound.
 */
int gpup2p_claim_gem_gpu(struct gpup2p_claim *claim, struct gpup2p_refusal *why);

/*
 * Waits, with a timeout, until the GPU driver has finished moving and clearing the pinned dma-buf.
 * Do not hold its reservation lock, which the teardown of other pins in the same buffer needs.
 */
int gpup2p_claim_wait_moves(const struct gpup2p_claim *claim, struct gpup2p_refusal *why);

/*
 * Schedules the revocation of a pin whose exporter has invalidated it. Takes none of the locks that
 * are held while pinning, so it is safe under the reservation lock.
 */
void gpup2p_claim_invalidate(struct gpup2p_claim *claim);

/* Appends a range, or extends the last range if the new one is contiguous with it. */
int gpup2p_ranges_add(struct gpup2p_ranges *ranges, u64 address, u64 length);
/* Appends the DMA addresses of part of @sgt. The table needs neither pages nor orig_nents. */
int gpup2p_ranges_from_sgt(struct gpup2p_ranges *ranges, struct sg_table *sgt, u64 offset,
			   u64 length);

/* Records an error in @why, and returns the negative errno that corresponds to @reason. */
int gpup2p_refuse_with(struct gpup2p_refusal *why, enum gpup2p_reason reason, u64 value, u64 limit);
/*
 * Records @error, an errno from another subsystem, with the error code @otherwise. Allocation
 * failures and signals get their own error codes instead.
 */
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
