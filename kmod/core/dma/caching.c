// SPDX-License-Identifier: GPL-2.0-only
/* Sets the memory type of RAM pages in the kernel's direct map. */
#include <linux/mm.h>
#include <linux/set_memory.h>

#include "core/dma/dma.h"

/*
 * The direct map must use the same memory type as user mappings of the pages. Restore
 * GPUP2P_CACHING_CACHED before freeing them.
 */
int gpup2p_set_caching(struct page **pages, unsigned long count, enum gpup2p_caching caching)
{
	switch (caching) {
	case GPUP2P_CACHING_WRITE_COMBINED:
		return set_pages_array_wc(pages, count);
	case GPUP2P_CACHING_UNCACHED:
		return set_pages_array_uc(pages, count);
	default:
		return set_pages_array_wb(pages, count);
	}
}
