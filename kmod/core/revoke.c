// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tears pins down, on release and on revocation. The order is always: stop the card's DMA, revoke
 * CPU access, unmap, flush the IOTLB, unpin. The first step is skipped only for a normal release,
 * where the caller guarantees that DMA has stopped.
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

	/* In lazy mode the DMA API only queues the flush, so a late write would still succeed. */
	domain = gpup2p_dma_domain(pin->peer->pdev);
	if (domain && domain->type == IOMMU_DOMAIN_DMA_FQ)
		iommu_flush_iotlb_all(domain);
}

/*
 * Unmaps and unpins the memory of a live or partly constructed pin. May drop the reference that
 * peer->pins holds.
 */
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

/* Flushes posted writes: a PCIe read cannot pass earlier writes on the same path. */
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
 * Stops a card whose driver has no stop() callback. This stops all of the card's DMA, so its other
 * pins are revoked too. Bus mastering stays disabled, because the card would otherwise resume
 * writing to the old addresses.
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

/* Stops the card's DMA to every pin that is marked as revoked, and retires those pins. */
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

/* Revokes the peer's pins in the VRAM of @gpu, or all of its pins if @gpu is NULL. */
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
	/* The GPU's unbind cannot wait for the card's driver to finish unbinding. */
	if (any && gpu)
		peer->draining = false;
	if (any)
		sweep(peer);
	mutex_unlock(&peer->lock);
}

/* Removes the pin from its file. The file's reference passes to the caller. */
static void detach(struct gpup2p_pin *pin)
{
	xa_erase(&pin->peer->handles, pin->handle);
	list_del(&pin->file_node);
	WRITE_ONCE(pin->file, NULL);
	gpup2p_mmap_revoke(pin);
	if (pin->state == GPUP2P_PIN_GONE)
		gpup2p_account_put(pin);
}

/* The caller must hold a reference. Returns false if another thread released the pin first. */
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

	/* Pairs with gpup2p_pin_put(): either we see holds at zero, or it sees the release. */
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
 * An overwritten canary suggests that all of that GPU's VRAM was lost. However, any process can
 * overwrite its own canary, so only the pins of the same file are revoked. Other files detect the
 * loss through their own markers.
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

/* Drops the reference that was taken when the work was queued. */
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
