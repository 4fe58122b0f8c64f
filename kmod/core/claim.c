// SPDX-License-Identifier: GPL-2.0-only
/* Helpers for backends that pin a dma-buf: waiting for a move, and reporting an invalidation. */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>

#include "core.h"

/* Pins are created under gpup2p_gate, so a hung GPU can delay every PCI unbind by this long. */
#define MOVE_TIMEOUT_SECONDS 10

int gpup2p_claim_wait_moves(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	/*
	 * Wait only for moves and clears. Waiting on KFD's eviction fence, which has bookkeeping
	 * usage, would evict the process that owns the buffer.
	 */
	long left = dma_resv_wait_timeout(claim->dmabuf->resv, DMA_RESV_USAGE_KERNEL, true,
					  MOVE_TIMEOUT_SECONDS * HZ);

	if (left < 0)
		return gpup2p_refuse_errno(why, left, GPUP2P_REASON_EXPORTER_FAILED);
	return left ? 0 : gpup2p_refuse_with(why, GPUP2P_REASON_GPU_HUNG, 0, MOVE_TIMEOUT_SECONDS);
}
EXPORT_SYMBOL_NS_GPL(gpup2p_claim_wait_moves, GPUP2P_NS(GPUP2P_INTERNAL));

void gpup2p_claim_invalidate(struct gpup2p_claim *claim)
{
	struct gpup2p_pin *pin = container_of(claim, struct gpup2p_pin, claim);

	gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_REVOKED);
	gpup2p_pin_schedule(pin);
}
