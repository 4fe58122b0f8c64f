// SPDX-License-Identifier: GPL-2.0-only
/* The reference count and run-time state of an existing peer. peer.c creates and removes peers. */
#include <linux/slab.h>

#include "core.h"

void gpup2p_peer_put(struct gpup2p_peer *peer)
{
	if (!refcount_dec_and_test(&peer->refs))
		return;
	xa_destroy(&peer->handles);
	pci_dev_put(peer->pdev);
	kfree(peer);
}

/*
 * Returns whether bus mastering is still disabled after gpup2p disabled it. Whoever enables it
 * again, root or the card's driver, guarantees that the card is idle.
 */
bool gpup2p_peer_is_stopped(struct gpup2p_peer *peer)
{
	u16 command;

	lockdep_assert_held(&peer->lock);
	if (peer->stopped) {
		pci_read_config_word(peer->pdev, PCI_COMMAND, &command);
		peer->stopped = !(command & PCI_COMMAND_MASTER);
	}
	return peer->stopped;
}

void gpup2p_peer_wake(struct gpup2p_peer *peer)
{
	atomic_inc(&peer->wakes);
	wake_up_all(&peer->waiters);
}
EXPORT_SYMBOL_GPL(gpup2p_peer_wake);
