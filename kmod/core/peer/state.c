// SPDX-License-Identifier: GPL-2.0-only
/* The reference count and run-time state of a peer. registry.c creates and removes peers. */
#include <linux/slab.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"

void gpup2p_peer_put(struct gpup2p_peer *peer)
{
	if (!refcount_dec_and_test(&peer->refs))
		return;
	while (peer->event_count)
		put_pid(peer->events[--peer->event_count].process.pid);
	xa_destroy(&peer->handles);
	pci_dev_put(peer->pdev);
	kfree(peer);
}

/*
 * Returns whether bus mastering is still disabled after gpup2p disabled it. Whoever enables it
 * again, a user or the card's driver, guarantees that the card is idle.
 */
bool gpup2p_peer_is_stopped(struct gpup2p_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (peer->stopped)
		peer->stopped = !gpup2p_is_bus_master(peer->pdev);
	return peer->stopped;
}

void gpup2p_peer_wake(struct gpup2p_peer *peer)
{
	atomic_inc(&peer->wakes);
	wake_up_all(&peer->waiters);
}
EXPORT_SYMBOL_GPL(gpup2p_peer_wake);

/* Call this after revoking the CPU mappings of markers, so that every wait for them ends. */
void gpup2p_peer_announce_loss(struct gpup2p_peer *peer)
{
	atomic_inc_return_release(&peer->watcher.losses);
	wake_up(&peer->watcher.pause);
	gpup2p_peer_wake(peer);
}
