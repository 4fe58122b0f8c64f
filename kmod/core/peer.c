// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creates and removes peers. A peer exists from the time that root enables the card, or its driver
 * registers it, until that driver is unbound or unregisters it.
 */
#include <linux/iommu.h>
#include <linux/slab.h>

#include "core.h"

LIST_HEAD(gpup2p_peers);

/*
 * Checks that a device can be a peer. Its IOMMU domain must be a DMA or identity domain. With any
 * other domain, the DMA API still returns mappings, but the card cannot use them.
 */
int gpup2p_peer_check(struct pci_dev *pdev, struct gpup2p_refusal *why)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);
	const struct pci_driver *driver = to_pci_driver(pdev->dev.driver);

	if (driver && strstr(driver->name, "vfio"))
		return gpup2p_refuse(why, GPUP2P_REASON_PEER_VFIO);
	if (pdev->hdr_type != PCI_HEADER_TYPE_NORMAL ||
	    pdev->class >> 16 == PCI_BASE_CLASS_BRIDGE ||
	    (driver && driver->driver_managed_dma) ||
	    (domain && !iommu_is_dma_domain(domain) && domain->type != IOMMU_DOMAIN_IDENTITY))
		return gpup2p_refuse(why, GPUP2P_REASON_PEER_UNSUITABLE);
	return 0;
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

/* The new peer has no device file yet. Its only reference belongs to gpup2p_peers. */
struct gpup2p_peer *gpup2p_peer_create(struct pci_dev *pdev, enum gpup2p_peer_kind kind)
{
	struct gpup2p_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL);

	lockdep_assert_held_write(&gpup2p_gate);
	if (!peer)
		return NULL;

	refcount_set(&peer->refs, 1);
	peer->pdev = pci_dev_get(pdev);
	peer->kind = kind;
	peer->closed = GPUP2P_REASON_PEER_DISABLED;
	snprintf(peer->name, sizeof(peer->name), "gpup2p-%s", pci_name(pdev));
	snprintf(peer->nodename, sizeof(peer->nodename), "gpup2p/%s", pci_name(pdev));
	mutex_init(&peer->lock);
	INIT_LIST_HEAD(&peer->pins);
	xa_init_flags(&peer->handles, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&peer->waiters);
	mutex_init(&peer->watch_lock);
	INIT_LIST_HEAD(&peer->watches);
	INIT_WORK(&peer->watch_work, gpup2p_watch_work);
	list_add_tail(&peer->node, &gpup2p_peers);
	return peer;
}

/* Creates the peer's device file, unless it already exists. */
int gpup2p_peer_open(struct gpup2p_peer *peer)
{
	int ret;

	lockdep_assert_held_write(&gpup2p_gate);
	if (!peer->closed)
		return 0;

	peer->misc = (struct miscdevice){
		.minor = MISC_DYNAMIC_MINOR,
		.name = peer->name,
		.nodename = peer->nodename,
		.mode = 0600,
		.parent = &peer->pdev->dev,
		.fops = &gpup2p_fops,
	};
	ret = misc_register(&peer->misc);
	if (!ret)
		peer->closed = GPUP2P_REASON_NONE;
	return ret;
}

/*
 * Removes the device file and revokes every pin. On files still open, new pins fail with @reason.
 */
void gpup2p_peer_close(struct gpup2p_peer *peer, enum gpup2p_reason reason)
{
	lockdep_assert_held_write(&gpup2p_gate);
	if (!peer->closed)
		misc_deregister(&peer->misc);
	peer->closed = reason;
	gpup2p_revoke(peer, NULL, GPUP2P_REASON_PEER_GONE);
}

/* Does nothing if the peer has already been removed. May drop the last reference. */
void gpup2p_peer_remove(struct gpup2p_peer *peer)
{
	if (list_empty(&peer->node))
		return;

	/* The card's driver is gone, so only gpup2p can stop the card's DMA now. */
	mutex_lock(&peer->lock);
	peer->draining = false;
	peer->keep_master = false;
	mutex_unlock(&peer->lock);
	gpup2p_peer_close(peer, GPUP2P_REASON_PEER_GONE);
	list_del_init(&peer->node);
	gpup2p_peer_put(peer);
}
