// SPDX-License-Identifier: GPL-2.0-only
/* The dummy page that backs a pin's CPU mappings once the pin is revoked or released. */
#include "core/dma/dma.h"
#include "core/pin/pin.h"

/* vmf_insert_page() uses the VMA's memory type, so the direct map of the page must match it. */
static bool dummy_is_recached(const struct gpup2p_pin *pin)
{
	return pin->placement == GPUP2P_PLACEMENT_HOST && pin->caching != GPUP2P_CACHING_CACHED;
}

/* Allocates the page on first use. The caller holds pin->mmap_lock. NULL means out of memory. */
struct page *gpup2p_dummy_page(struct gpup2p_pin *pin)
{
	if (!pin->dummy) {
		struct page *page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);

		if (!page)
			return NULL;
		if (dummy_is_recached(pin) && gpup2p_set_caching(&page, 1, pin->caching)) {
			put_page(page);
			return NULL;
		}
		pin->dummy = page;
	}
	return pin->dummy;
}

void gpup2p_dummy_page_free(struct gpup2p_pin *pin)
{
	if (!pin->dummy)
		return;
	if (dummy_is_recached(pin))
		gpup2p_set_caching(&pin->dummy, 1, GPUP2P_CACHING_CACHED);
	put_page(pin->dummy);
}
