// SPDX-License-Identifier: GPL-2.0-only
/* Helpers for routes that pin a dma-buf: waiting for a move, and reporting an invalidation. */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>

#include "core/pin/pin.h"

#define MOVE_TIMEOUT_SECONDS 10
/* An unbind, suspend or disable that cancels the pin waits for at most one such period. */
#define CHECKS_PER_SECOND 10

int gpup2p_claim_wait_moves(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	const struct gpup2p_pin *pin = container_of(claim, struct gpup2p_pin, claim);
	unsigned int i;

	for (i = 0; i < MOVE_TIMEOUT_SECONDS * CHECKS_PER_SECOND; i++) {
		/*
		 * Wait only for moves and clears. Waiting on KFD's eviction fence, which has
		 * bookkeeping usage, would evict the process that owns the buffer.
		 */
		long left = dma_resv_wait_timeout(claim->dmabuf->resv, DMA_RESV_USAGE_KERNEL, true,
						  HZ / CHECKS_PER_SECOND);

		if (left < 0)
			return gpup2p_refuse_errno(why, left, GPUP2P_REASON_EXPORTER_FAILED);
		if (left)
			return 0;
		if (READ_ONCE(pin->revoked))
			return gpup2p_refuse(why, READ_ONCE(pin->revoked));
	}
	return gpup2p_refuse_with(why, GPUP2P_REASON_GPU_HUNG, 0, MOVE_TIMEOUT_SECONDS);
}
EXPORT_SYMBOL_GPUP2P(gpup2p_claim_wait_moves);

void gpup2p_claim_invalidate(struct gpup2p_claim *claim)
{
	struct gpup2p_pin *pin = container_of(claim, struct gpup2p_pin, claim);

	gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_REVOKED);
	gpup2p_pin_schedule(pin);
}
