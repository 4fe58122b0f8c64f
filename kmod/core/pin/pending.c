// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tracks the pins that are being created. Creating one can wait for a GPU that has hung, so no
 * shared lock is held meanwhile. An unbind, a suspend or a disable first blocks new pins under
 * gpup2p_gate, and then cancels and waits for only the pending pins that it affects.
 */
#include "core/peer/peer.h"
#include "core/pin/pin.h"

static LIST_HEAD(pending);
static DEFINE_SPINLOCK(pending_lock);
static DECLARE_WAIT_QUEUE_HEAD(pending_ended);

void gpup2p_pending_begin(struct gpup2p_pin *pin)
{
	lockdep_assert_held(&gpup2p_gate);
	spin_lock(&pending_lock);
	list_add(&pin->pending_node, &pending);
	spin_unlock(&pending_lock);
}

/* Call this once the pin is in its peer's list, or has been torn down. */
void gpup2p_pending_end(struct gpup2p_pin *pin)
{
	spin_lock(&pending_lock);
	list_del_init(&pin->pending_node);
	spin_unlock(&pending_lock);
	wake_up_all(&pending_ended);
}

/* Returns whether any pending pin matches, and marks those as revoked if @reason is not 0. */
static bool match(const struct gpup2p_peer *peer, const struct pci_dev *gpu,
		  enum gpup2p_reason reason)
{
	struct gpup2p_pin *pin;
	bool any = false;

	spin_lock(&pending_lock);
	list_for_each_entry(pin, &pending, pending_node) {
		if ((peer && pin->peer != peer) || (gpu && READ_ONCE(pin->claim.gpu) != gpu))
			continue;
		gpup2p_pin_mark_revoked(pin, reason);
		any = true;
	}
	spin_unlock(&pending_lock);
	return any;
}

bool gpup2p_pending_exists(const struct gpup2p_peer *peer)
{
	return match(peer, NULL, GPUP2P_REASON_NONE);
}

/*
 * Makes the pending pins for @peer in the VRAM of @gpu fail with @reason, and waits until they have.
 * NULL matches any peer or any memory. The caller must not hold gpup2p_gate.
 */
void gpup2p_pending_cancel(const struct gpup2p_peer *peer, const struct pci_dev *gpu,
			   enum gpup2p_reason reason)
{
	wait_event(pending_ended, !match(peer, gpu, reason));
}
