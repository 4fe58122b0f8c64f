// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every way in which a pin ends. The order is always: stop the card, end CPU access, unmap, flush
 * the IOTLB, unpin. Only an orderly release, which vouches for the card, leaves out the stop.
 */
#include <linux/dma-buf.h>
#include <linux/iommu.h>

#include "core.h"

static void unmap(struct gpup2p_pin *pin)
{
	struct iommu_domain *domain;

	gpup2p_marker_exit(pin);
	gpup2p_mmap_revoke(pin);
	if (!pin->backing || !pin->backing->unmap)
		return;
	pin->backing->unmap(pin);

	/* In lazy mode the DMA API only queues the flush, and a late write would still land. */
	domain = gpup2p_dma_domain(pin->peer->pdev);
	if (domain && domain->type == IOMMU_DOMAIN_DMA_FQ)
		iommu_flush_iotlb_all(domain);
}

/* Gives the memory back, of a live pin or of a half-made one. May drop the list's reference. */
void gpup2p_pin_retire(struct gpup2p_pin *pin)
{
	bool listed = pin->state != GPUP2P_PIN_NEW;

	lockdep_assert_held(&pin->peer->lock);
	if (pin->state != GPUP2P_PIN_UNMAPPED)
		unmap(pin);
	if (listed && pin->peer->draining) {
		pin->state = GPUP2P_PIN_UNMAPPED;
		return;
	}

	if (pin->backing)
		pin->backing->free(pin);
	gpup2p_ranges_free(&pin->claim.phys);
	gpup2p_account_uncharge_bytes(pin);
	if (!pin->file)
		gpup2p_account_put(pin);
	if (pin->claim.dmabuf)
		dma_buf_put(pin->claim.dmabuf);
	pin->claim.dmabuf = NULL;

	pin->state = GPUP2P_PIN_GONE;
	if (listed) {
		list_del(&pin->peer_node);
		gpup2p_pin_unref(pin);
	}
}

/* A read cannot overtake a posted write on its path, so when it returns those have landed. */
static void drain(struct pci_dev *pdev)
{
	u16 unused;

	if (pdev)
		pci_read_config_word(pdev, PCI_VENDOR_ID, &unused);
}

static bool is_dma_target(const struct gpup2p_pin *pin)
{
	return pin->placement != GPUP2P_PLACEMENT_WINDOW;
}

/*
 * For a card whose driver cannot be told. It loses all its DMA, so its other pins end too. Bus
 * mastering stays off, as the card would else go on writing where it left off.
 */
static void disable_bus_master(struct gpup2p_peer *peer)
{
	struct gpup2p_pin *pin;

	if (peer->keep_master || peer->draining)
		return;
	pci_clear_master(peer->pdev);
	pci_wait_for_pending_transaction(peer->pdev);
	peer->stopped = true;
	list_for_each_entry(pin, &peer->pins, peer_node) {
		if (is_dma_target(pin))
			gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_PEER_STOPPED);
	}
}

/* Stops the card for every condemned pin, and retires them. */
static void sweep(struct gpup2p_peer *peer)
{
	struct gpup2p_pin *pin, *next;
	bool stopped = false;

	gpup2p_peer_wake(peer);
again:
	list_for_each_entry_safe(pin, next, &peer->pins, peer_node) {
		u32 revoked = READ_ONCE(pin->revoked);

		if (!revoked)
			continue;
		if (is_dma_target(pin)) {
			if (peer->kind == GPUP2P_KIND_VENDOR) {
				peer->ops.stop(peer->data, pin, revoked);
			} else if (!stopped) {
				disable_bus_master(peer);
				stopped = true;
				goto again;
			}
			drain(peer->pdev);
			drain(pin->claim.gpu);
		}
		gpup2p_pin_retire(pin);
	}
	gpup2p_peer_wake(peer);
}

/* Ends the peer's pins in @gpu's VRAM, or all of them if that is NULL. */
void gpup2p_revoke(struct gpup2p_peer *peer, const struct pci_dev *gpu, enum gpup2p_reason reason)
{
	struct gpup2p_pin *pin;
	bool any = false;

	mutex_lock(&peer->lock);
	list_for_each_entry(pin, &peer->pins, peer_node) {
		if (!gpu || pin->claim.gpu == gpu) {
			gpup2p_pin_mark_revoked(pin, reason);
			any = true;
		}
	}
	/* A GPU that is leaving cannot wait for the card's driver to finish. */
	if (any && gpu)
		peer->draining = false;
	if (any)
		sweep(peer);
	mutex_unlock(&peer->lock);
}

/* Takes the pin from its file, whose reference passes to the caller. */
static void detach(struct gpup2p_pin *pin)
{
	xa_erase(&pin->peer->handles, pin->handle);
	list_del(&pin->file_node);
	WRITE_ONCE(pin->file, NULL);
	gpup2p_mmap_revoke(pin);
	if (pin->state == GPUP2P_PIN_GONE)
		gpup2p_account_put(pin);
}

/* The caller has a reference. False if another thread released the pin first. */
bool gpup2p_pin_release(struct gpup2p_pin *pin, bool stop)
{
	struct gpup2p_peer *peer = pin->peer;

	mutex_lock(&peer->lock);
	if (!pin->file) {
		mutex_unlock(&peer->lock);
		return false;
	}
	if (stop)
		gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_ABANDONED);
	detach(pin);

	/* Pairs with gpup2p_pin_put(): either we see its hold gone, or it sees the release. */
	smp_mb();
	if (pin->state == GPUP2P_PIN_LIVE) {
		if (READ_ONCE(pin->revoked))
			sweep(peer);
		else if (!atomic_read(&pin->holds))
			gpup2p_pin_retire(pin);
	}
	mutex_unlock(&peer->lock);

	if (pin->traits & GPUP2P_TRAIT_MARKER)
		gpup2p_peer_wake(peer);
	gpup2p_pin_unref(pin);
	return true;
}

void gpup2p_release_file(struct gpup2p_file *file)
{
	struct gpup2p_peer *peer = file->peer;
	struct gpup2p_pin *pin, *next;

	mutex_lock(&peer->lock);
	if (!list_empty(&file->pins)) {
		list_for_each_entry_safe(pin, next, &file->pins, file_node) {
			gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_ABANDONED);
			detach(pin);
			gpup2p_pin_unref(pin);
		}
		sweep(peer);
	}
	mutex_unlock(&peer->lock);
}

/*
 * A wiped marker speaks for all of its GPU. But anyone can wipe their own, so it ends only the
 * pins of its file; other files learn of it from their own markers.
 */
static void propagate_vram_loss(struct gpup2p_pin *marker)
{
	struct gpup2p_pin *pin;

	if (READ_ONCE(marker->revoked) != GPUP2P_REASON_VRAM_LOST || !marker->file ||
	    !marker->claim.gpu)
		return;
	list_for_each_entry(pin, &marker->file->pins, file_node) {
		if (pin->claim.gpu == marker->claim.gpu)
			gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_VRAM_LOST);
	}
}

/* Owns one reference. */
void gpup2p_pin_work(struct work_struct *work)
{
	struct gpup2p_pin *pin = container_of(work, struct gpup2p_pin, work);
	struct gpup2p_peer *peer = pin->peer;

	mutex_lock(&peer->lock);
	if (pin->state == GPUP2P_PIN_LIVE) {
		if (READ_ONCE(pin->revoked)) {
			propagate_vram_loss(pin);
			sweep(peer);
		} else if (!pin->file && !atomic_read(&pin->holds)) {
			gpup2p_pin_retire(pin);
		}
	}
	mutex_unlock(&peer->lock);
	gpup2p_pin_unref(pin);
}
