// SPDX-License-Identifier: GPL-2.0-only
/*
 * Chooses bus addresses for the pins of a card behind an IOMMU, so that a stray write faults. Each
 * pin is followed by an unmapped guard page, and a released address is not used again while there
 * is other room.
 *
 * The addresses come from blocks that are reserved from the DMA API. Each block has a cursor that
 * only moves forward, past every span that is allocated or released. When the cursors have run out
 * and no more blocks may be reserved, the cursor is rewound in the block whose last release is the
 * oldest.
 */
#include <linux/delay.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "core/dma/dma.h"

#define GUARD_SIZE PAGE_SIZE
#define BLOCK_SIZE_MAX SZ_256M
/*
 * Blocks are reserved only to delay reuse until they total this size. An IOMMU driver may keep a
 * page table for every 2 MiB that has ever been mapped, which is at most 128 MiB of RAM here.
 */
#define ARENA_SIZE_MAX (64ULL * SZ_1G)
/* In lazy mode, the DMA API frees an address from a timer with a period of 10 ms. */
#define LAZY_FREE_MS 20

struct gpup2p_block {
	struct list_head node;
	struct list_head spans;
	struct gpup2p_iova iova;
	u64 cursor;
};

struct request {
	struct gpup2p_arena *arena;
	struct pci_dev *pdev;
	struct gpup2p_span *span;
	u64 alignment;
	u64 guard;
};

static u64 end_of(const struct gpup2p_span *span)
{
	return span->start + span->length;
}

/* Allocates the first free range of @block that is at or after @from. */
static bool place(const struct request *request, struct gpup2p_block *block, u64 from)
{
	u64 end = block->iova.start + block->iova.size;
	u64 needed = request->span->length + request->guard;
	u64 start = ALIGN(from, request->alignment);
	struct list_head *before = &block->spans;
	struct gpup2p_span *other;

	if (start + needed > end || end - 1 > gpup2p_dma_limit(request->pdev))
		return false;
	/* Until a cursor is rewound there is no span after it, so the list need not be searched. */
	if (!list_empty(&block->spans) &&
	    end_of(list_last_entry(&block->spans, struct gpup2p_span, node)) + GUARD_SIZE > start) {
		list_for_each_entry(other, &block->spans, node) {
			if (start + needed <= other->start) {
				before = &other->node;
				break;
			}
			start = max(start, ALIGN(end_of(other) + request->guard, request->alignment));
		}
	}
	if (start + needed > end)
		return false;

	request->span->block = block;
	request->span->start = start;
	list_add_tail(&request->span->node, before);
	block->cursor = start + needed;
	return true;
}

static bool place_in_any(const struct request *request, bool rewind)
{
	struct gpup2p_block *block;

	list_for_each_entry(block, &request->arena->blocks, node) {
		if (place(request, block, rewind ? block->iova.start : block->cursor))
			return true;
	}
	return false;
}

/* The size of the address space that every DMA engine on the card may need. */
static u64 low_space(struct pci_dev *pdev)
{
	return min_t(u64, gpup2p_dma_limit(pdev), U32_MAX) + 1;
}

static bool place_in_new(const struct request *request, u64 least_size)
{
	struct gpup2p_block *block = kzalloc(sizeof(*block), GFP_KERNEL);
	u64 size = max(least_size, request->span->length + request->guard);

	if (!block || gpup2p_iova_reserve(request->pdev, &block->iova, size)) {
		kfree(block);
		return false;
	}
	INIT_LIST_HEAD(&block->spans);
	block->cursor = block->iova.start;
	list_add_tail(&block->node, &request->arena->blocks);
	request->arena->reserved += size;
	/* The DMA API aligns a range to its size, so the span fits at the start. */
	return place(request, block, block->cursor);
}

/*
 * Reserves a block only if that leaves a quarter of the 32-bit addresses free. The card's driver
 * and the exporters of dma-bufs allocate from the same address space.
 */
static bool place_in_spare(const struct request *request, u64 block_size)
{
	struct gpup2p_iova headroom;
	bool placed;

	if (request->arena->reserved >= ARENA_SIZE_MAX ||
	    gpup2p_iova_reserve(request->pdev, &headroom, low_space(request->pdev) / 4))
		return false;
	placed = place_in_new(request, block_size);
	gpup2p_iova_free(request->pdev, &headroom);
	/* A narrow card has no room for a second headroom while the first waits to be freed. */
	if (gpup2p_flush_lazy_iotlb(request->pdev) &&
	    (!placed || gpup2p_dma_limit(request->pdev) <= U32_MAX))
		msleep(LAZY_FREE_MS);
	return placed;
}

static void trim_locked(struct gpup2p_arena *arena, struct pci_dev *pdev)
{
	struct gpup2p_block *block, *next;
	u64 before = arena->reserved;

	list_for_each_entry_safe(block, next, &arena->blocks, node) {
		if (!list_empty(&block->spans))
			continue;
		if (gpup2p_iova_free(pdev, &block->iova))
			pci_warn(pdev, "gpup2p: out of memory, so IOMMU addresses stay reserved\n");
		arena->reserved -= block->iova.size;
		list_del(&block->node);
		kfree(block);
		cond_resched();
	}
	if (arena->reserved != before && gpup2p_flush_lazy_iotlb(pdev))
		msleep(LAZY_FREE_MS);
}

/*
 * As room runs out, this gives up first the delay before reuse, then the alignment, and last the
 * guard page. Aligning a span to its size lets the IOMMU use large pages, and suits a card that
 * translates addresses through a window.
 */
static bool allocate(struct request *request)
{
	u64 block_size = min_t(u64, BLOCK_SIZE_MAX, low_space(request->pdev) / 16);
	struct gpup2p_arena *arena = request->arena;

	if (place_in_any(request, false) || place_in_spare(request, block_size) ||
	    place_in_any(request, true) ||
	    (arena->reserved < ARENA_SIZE_MAX && place_in_new(request, block_size)))
		return true;
	trim_locked(arena, request->pdev);
	if (place_in_new(request, block_size))
		return true;
	request->alignment = PAGE_SIZE;
	if (place_in_any(request, true))
		return true;
	request->guard = 0;
	return place_in_any(request, true) || place_in_new(request, 0);
}

static void release(struct gpup2p_arena *arena, struct gpup2p_span *span)
{
	struct gpup2p_block *block = span->block;

	mutex_lock(&arena->lock);
	list_del(&span->node);
	block->cursor = max(block->cursor, end_of(span) + GUARD_SIZE);
	list_move_tail(&block->node, &arena->blocks);
	span->block = NULL;
	mutex_unlock(&arena->lock);
}

/* Allocates @span, whose length and kind the caller has set, and maps @phys there. */
int gpup2p_arena_map(struct gpup2p_arena *arena, struct pci_dev *pdev, struct gpup2p_span *span,
		     const struct gpup2p_ranges *phys)
{
	struct request request = {
		.arena = arena,
		.pdev = pdev,
		.span = span,
		.alignment = roundup_pow_of_two(span->length),
		.guard = GUARD_SIZE,
	};
	bool placed;
	int ret;

	if (span->length > gpup2p_dma_limit(pdev))
		return -ENOSPC;
	mutex_lock(&arena->lock);
	placed = allocate(&request);
	mutex_unlock(&arena->lock);
	if (!placed)
		return -ENOSPC;

	ret = gpup2p_iova_link(pdev, &span->block->iova, span, phys);
	if (ret)
		release(arena, span);
	return ret;
}

/* Does nothing if @span is not allocated. */
void gpup2p_arena_unmap(struct gpup2p_arena *arena, struct pci_dev *pdev, struct gpup2p_span *span)
{
	if (!span->block)
		return;
	gpup2p_iova_unlink(pdev, &span->block->iova, span, span->length);
	release(arena, span);
}

/* Returns every empty block to the DMA API. The card's driver must still be bound. */
void gpup2p_arena_trim(struct gpup2p_arena *arena, struct pci_dev *pdev)
{
	mutex_lock(&arena->lock);
	trim_locked(arena, pdev);
	mutex_unlock(&arena->lock);
}
