// SPDX-License-Identifier: GPL-2.0-only
/* The list of all peers. registry.c creates and removes them. */
#include "core/peer/peer.h"

/* Both are protected by gpup2p_gate. */
static LIST_HEAD(gpup2p_peers);
static u64 last_serial;

void gpup2p_peer_list(struct gpup2p_peer *peer)
{
	lockdep_assert_held_write(&gpup2p_gate);
	peer->serial = ++last_serial;
	list_add_tail(&peer->node, &gpup2p_peers);
}

struct gpup2p_peer *gpup2p_peer_find(const struct pci_dev *pdev)
{
	struct gpup2p_peer *peer;

	lockdep_assert_held(&gpup2p_gate);
	list_for_each_entry(peer, &gpup2p_peers, node) {
		if (peer->pdev == pdev)
			return peer;
	}
	return NULL;
}

/* Returns the device's peer with a new reference, or NULL. */
struct gpup2p_peer *gpup2p_peer_get(const struct pci_dev *pdev)
{
	struct gpup2p_peer *peer;

	down_read(&gpup2p_gate);
	peer = gpup2p_peer_find(pdev);
	if (peer)
		refcount_inc(&peer->refs);
	up_read(&gpup2p_gate);
	return peer;
}

/* Returns the peer after @previous with a new reference, and drops the reference to @previous. */
struct gpup2p_peer *gpup2p_peer_next(struct gpup2p_peer *previous)
{
	struct gpup2p_peer *peer, *next = NULL;

	down_read(&gpup2p_gate);
	list_for_each_entry(peer, &gpup2p_peers, node) {
		if (!previous || peer->serial > previous->serial) {
			refcount_inc(&peer->refs);
			next = peer;
			break;
		}
	}
	up_read(&gpup2p_gate);
	if (previous)
		gpup2p_peer_put(previous);
	return next;
}
