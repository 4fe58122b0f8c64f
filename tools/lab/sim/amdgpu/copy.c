// SPDX-License-Identifier: GPL-2.0-only
/* Reads and writes buffers as the GPU would. */
#include "sim.h"

/* Copies to or from a range within one page of a buffer that is in VRAM or GTT. */
void sim_copy(struct sim_buffer *buffer, struct ttm_resource *resource, u64 offset, void *data,
	      size_t length, bool write)
{
	struct sim_device *sim = to_sim(buffer->tbo.base.dev);
	void *memory;
	int cookie;

	if (!drm_dev_enter(&sim->drm, &cookie))
		return;
	if (resource->mem_type == TTM_PL_VRAM)
		memory = (void __force *)sim_vram_pointer(sim, sim_vram_locate(resource, offset, NULL));
	else
		memory = page_address(buffer->tbo.ttm->pages[offset >> PAGE_SHIFT]) +
			 offset_in_page(offset);
	memcpy(write ? memory : data, write ? data : memory, length);
	drm_dev_exit(cookie);
}
