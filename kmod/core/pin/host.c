// SPDX-License-Identifier: GPL-2.0-only
/*
 * GPUP2P_IOC_ALLOC_HOST: allocates system RAM and maps it for the card. This is never used as a
 * fallback for VRAM.
 */
#include <linux/mem_encrypt.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "core/dma/dma.h"
#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

/* 4 MiB, the page allocator's largest block. */
#define LARGEST_ORDER 10

static unsigned long page_total(const struct gpup2p_pin *pin)
{
	return pin->claim.length >> PAGE_SHIFT;
}

static void free_pages_of(struct gpup2p_pin *pin)
{
	unsigned long i;

	/* A GPU runtime that was given the user mapping may still hold references to the pages. */
	for (i = 0; i < page_total(pin) && pin->pages[i]; i++)
		put_page(pin->pages[i]);
	kvfree(pin->pages);
	pin->pages = NULL;
}

static gfp_t zone_in_reach(struct pci_dev *pdev)
{
	u64 limit = gpup2p_dma_limit(pdev);

	if (gpup2p_dma_domain(pdev) || limit >= dma_get_required_mask(&pdev->dev))
		return 0;
	return limit >= DMA_BIT_MASK(32) ? GFP_DMA32 : GFP_DMA;
}

/* Allocates the largest blocks available, but none smaller than 2^@min_order pages. */
static int allocate(struct gpup2p_pin *pin, unsigned int min_order)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | zone_in_reach(pin->claim.peer);
	unsigned long done = 0, total = page_total(pin), i;
	unsigned int order = LARGEST_ORDER;

	while (done < total) {
		struct page *block;
		gfp_t effort;

		order = clamp_t(unsigned int, ilog2(total - done), min_order, order);
		effort = order > min_order ? __GFP_NORETRY : __GFP_RETRY_MAYFAIL;
		block = alloc_pages(gfp | effort, order);
		if (!block && order-- == min_order)
			return -ENOMEM;
		if (!block)
			continue;

		split_page(block, order);
		for (i = 0; i < BIT(order); i++) {
			if (done < total)
				pin->pages[done++] = block + i;
			else
				put_page(block + i);
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}

	for (i = 0; i < total; i++) {
		if (gpup2p_ranges_add(&pin->claim.phys, page_to_phys(pin->pages[i]), PAGE_SIZE))
			return -ENOMEM;
	}
	return 0;
}

static void host_unmap(struct gpup2p_pin *pin)
{
	if (pin->span.block) {
		gpup2p_unmap(pin);
		return;
	}
	dma_unmap_sgtable(&pin->claim.peer->dev, &pin->host_sgt, DMA_BIDIRECTIONAL,
			  DMA_ATTR_SKIP_CPU_SYNC);
	sg_free_table(&pin->host_sgt);
}

static void host_free(struct gpup2p_pin *pin)
{
	if (pin->caching != GPUP2P_CACHING_CACHED)
		gpup2p_set_caching(pin->pages, page_total(pin), GPUP2P_CACHING_CACHED);
	free_pages_of(pin);
}

static const struct gpup2p_backing host_backing = {
	.unmap = host_unmap,
	.free = host_free,
};

/* Detects a bounce buffer, with which the card's writes would never reach the user's pages. */
static bool is_bounced(struct gpup2p_pin *pin)
{
	const struct gpup2p_segment *range;
	struct page **page = pin->pages;
	u64 at;

	gpup2p_for_each_range(&pin->bus, range) {
		for (at = range->address; at < range->address + range->length; at += PAGE_SIZE) {
			if (__sme_clr(at) != page_to_phys(*page++))
				return true;
		}
	}
	return false;
}

static int map_untranslated(struct gpup2p_pin *pin)
{
	struct device *dev = &pin->claim.peer->dev;
	int ret;

	ret = sg_alloc_table_from_pages_segment(&pin->host_sgt, pin->pages, page_total(pin), 0,
						pin->claim.length, dma_get_max_seg_size(dev),
						GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret;
	ret = dma_map_sgtable(dev, &pin->host_sgt, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
	if (ret) {
		sg_free_table(&pin->host_sgt);
		return ret;
	}
	ret = gpup2p_ranges_from_sgt(&pin->bus, &pin->host_sgt, 0, pin->claim.length);
	if (!ret && is_bounced(pin))
		ret = -EIO;
	if (ret)
		host_unmap(pin);
	return ret;
}

static int fill_host(struct gpup2p_pin *pin, struct gpup2p_call *call)
{
	bool translated = gpup2p_dma_domain(pin->claim.peer);
	bool one_block = pin->claim.flags & GPUP2P_PIN_CONTIGUOUS && !translated;
	unsigned int min_order = one_block ? get_order(pin->claim.length) : 0;
	int ret;

	if (min_order > LARGEST_ORDER)
		return gpup2p_refuse_with(&call->why, GPUP2P_REASON_SCATTERED,
					  DIV_ROUND_UP(page_total(pin), BIT(LARGEST_ORDER)), 1);
	pin->pages = kvcalloc(page_total(pin), sizeof(*pin->pages), GFP_KERNEL_ACCOUNT);
	if (!pin->pages)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_NO_MEMORY);

	ret = allocate(pin, min_order);
	if (!ret && pin->caching != GPUP2P_CACHING_CACHED)
		ret = gpup2p_set_caching(pin->pages, page_total(pin), pin->caching);
	if (ret) {
		free_pages_of(pin);
		return gpup2p_refuse_errno(&call->why, ret, GPUP2P_REASON_NO_MEMORY);
	}

	ret = translated ? 0 : gpup2p_check_mask(&pin->claim, &call->why);
	if (ret)
		goto err_free;
	ret = translated ? gpup2p_map_translated(pin) : map_untranslated(pin);
	if (ret) {
		ret = gpup2p_refuse_errno(&call->why, ret, GPUP2P_REASON_MAP_FAILED);
		goto err_free;
	}
	pin->backing = &host_backing;
	pin->traits |= GPUP2P_TRAIT_TRUSTED_PATH | (translated ? GPUP2P_TRAIT_CONFINED : 0);
	return 0;

err_free:
	host_free(pin);
	return ret;
}

static int alloc_host(struct gpup2p_call *call)
{
	const struct gpup2p_alloc_host *arg = call->arg;
	struct gpup2p_pin *pin;

	if (arg->flags & ~(GPUP2P_PIN_CONTIGUOUS | GPUP2P_PIN_MARKER | GPUP2P_PIN_NO_DMA) ||
	    arg->reserved || arg->caching > GPUP2P_CACHING_UNCACHED)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_ARGUMENT);
	pin = gpup2p_pin_alloc(call, GPUP2P_PLACEMENT_HOST, arg->flags, 0, arg->length);
	if (IS_ERR(pin))
		return PTR_ERR(pin);
	pin->caching = arg->caching;
	return gpup2p_pin_make(pin, call, fill_host);
}

int gpup2p_ioctl_alloc_host(struct gpup2p_call *call)
{
	struct gpup2p_alloc_host *arg = call->arg;
	int ret = alloc_host(call);

	arg->handle = ret ? 0 : call->made->handle;
	arg->refusal = call->why;
	return ret;
}
