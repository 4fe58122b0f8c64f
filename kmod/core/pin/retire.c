// SPDX-License-Identifier: GPL-2.0-only
/*
 * Frees the memory of a pin to which DMA has stopped. The order is always: revoke CPU access, unmap,
 * flush the IOTLB, unpin. The caller of each function holds peer->lock.
 */
#include <linux/dma-buf.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"
#include "core/pin/pin.h"
#include "core/wait/wait.h"

static void unmap(struct gpup2p_pin *pin)
{
	if (!pin->backing || !pin->backing->unmap)
		return;
	pin->backing->unmap(pin);
	gpup2p_flush_lazy_iotlb(pin->peer->pdev);
}

static void unpin(struct gpup2p_pin *pin)
{
	if (pin->backing)
		pin->backing->free(pin);
	gpup2p_ranges_free(&pin->claim.phys);
}

/* Call once the pin is both released and retired. Until then, `gpup2p list` shows it. */
static void forget(struct gpup2p_pin *pin)
{
	if (pin->handle)
		xa_erase(&pin->peer->handles, pin->handle);
	gpup2p_account_put(pin);
}

/* Removes the pin from its file. The file's reference passes to the caller. */
void gpup2p_pin_detach(struct gpup2p_pin *pin)
{
	/* The lock orders this with gpup2p_pin_get(), which then either fails or is counted. */
	xa_lock(&pin->peer->handles);
	WRITE_ONCE(pin->file, NULL);
	xa_unlock(&pin->peer->handles);
	list_del(&pin->file_node);
	gpup2p_mmap_revoke(pin);
	if (pin->state == GPUP2P_PIN_GONE)
		forget(pin);
}

static void limit_lingering(struct gpup2p_peer *peer, u32 limit)
{
	for (; peer->lingering_count > limit; peer->lingering_count--) {
		struct gpup2p_pin *pin = list_first_entry(&peer->lingering, struct gpup2p_pin,
							  peer_node);

		list_del(&pin->peer_node);
		unmap(pin);
		unpin(pin);
		gpup2p_pin_unref(pin);
	}
}

/*
 * Unmaps and unpins the memory of a live or partly constructed pin. May drop the reference that
 * peer->pins holds.
 */
void gpup2p_pin_retire(struct gpup2p_pin *pin)
{
	bool linger = pin->linger && !READ_ONCE(pin->revoked) && !pin->peer->draining;
	bool listed = pin->state != GPUP2P_PIN_NEW;
	struct gpup2p_peer *peer = pin->peer;

	lockdep_assert_held(&peer->lock);
	gpup2p_drop_dependencies(pin);
	gpup2p_marker_exit(pin);
	gpup2p_mmap_revoke(pin);
	if (pin->state != GPUP2P_PIN_UNMAPPED && !linger)
		unmap(pin);
	if (listed && peer->draining) {
		pin->state = GPUP2P_PIN_UNMAPPED;
		return;
	}

	if (!linger)
		unpin(pin);
	gpup2p_account_uncharge_bytes(pin);
	if (!pin->file)
		forget(pin);
	if (pin->claim.dmabuf)
		dma_buf_put(pin->claim.dmabuf);
	pin->claim.dmabuf = NULL;

	pin->state = GPUP2P_PIN_GONE;
	if (linger) {
		list_move_tail(&pin->peer_node, &peer->lingering);
		peer->lingering_count++;
		limit_lingering(peer, GPUP2P_MAX_LINGERING);
	} else if (listed) {
		list_del(&pin->peer_node);
		gpup2p_pin_unref(pin);
	}
}

/* Gives up the mappings and addresses that a card keeps after all of its pins are unmapped. */
void gpup2p_peer_drop_mappings(struct gpup2p_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	limit_lingering(peer, 0);
	gpup2p_arena_trim(&peer->arena, peer->pdev);
}
