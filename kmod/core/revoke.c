// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides when the card's DMA must be stopped, stops it, and has retire.c free the pins. The card is
 * left alone only for a normal release, where the caller guarantees that DMA has stopped.
 */
#include "core.h"
#include "trace.h"

/*
 * One stop or revocation, with everything that follows from it. Its cost depends on the number of
 * pins that it affects, and not on the number that the card has.
 */
struct sweep {
	struct gpup2p_peer *peer;
	struct list_head pins;		/* marked as revoked, and not yet retired */
	struct gpup2p_event event;
	bool asked_card;		/* stop_dma() has been called */
	bool was_master;		/* the state of bus mastering before that call */
};

/* Holds a reference to the PID of @process, which may belong to a pin that the sweep frees. */
static void sweep_begin(struct sweep *sweep, struct gpup2p_peer *peer, enum gpup2p_reason reason,
			struct gpup2p_process process)
{
	lockdep_assert_held(&peer->lock);
	*sweep = (struct sweep){ .peer = peer, .event = { .reason = reason, .process = process } };
	INIT_LIST_HEAD(&sweep->pins);
	get_pid(process.pid);
}

static void sweep_add(struct sweep *sweep, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	gpup2p_pin_mark_revoked(pin, reason);
	if (pin->state != GPUP2P_PIN_GONE && list_empty(&pin->sweep_node))
		list_add_tail(&pin->sweep_node, &sweep->pins);
}

/* All of the card's DMA has stopped, so no wait for it may go on. */
static void sweep_add_all(struct sweep *sweep)
{
	struct gpup2p_pin *pin;

	if (sweep->event.flags & GPUP2P_INCIDENT_WHOLE_CARD)
		return;
	sweep->event.flags |= GPUP2P_INCIDENT_STOPPED | GPUP2P_INCIDENT_WHOLE_CARD;
	list_for_each_entry(pin, &sweep->peer->pins, peer_node) {
		if (gpup2p_pin_is_dma_target(pin) && !pin->spared)
			sweep_add(sweep, pin, GPUP2P_REASON_PEER_STOPPED);
	}
}

/* Flushes posted writes: a PCIe read cannot pass earlier writes on the same path. */
static void drain(struct pci_dev *pdev)
{
	u16 unused;

	if (pdev)
		pci_read_config_word(pdev, PCI_VENDOR_ID, &unused);
}

static void ask_driver(struct sweep *sweep, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	struct gpup2p_peer *peer = sweep->peer;

	if (!sweep->asked_card)
		sweep->was_master = gpup2p_is_bus_master(peer->pdev);
	peer->stopped_all = false;
	peer->ops.stop(peer->data, pin, reason);
	sweep->event.flags |= GPUP2P_INCIDENT_STOPPED;
	if (peer->stopped_all || (sweep->was_master && !gpup2p_is_bus_master(peer->pdev)))
		sweep_add_all(sweep);
}

/*
 * Stops a card whose driver has no stop() callback. Bus mastering stays disabled, because the card
 * would otherwise resume writing to the old addresses.
 */
static void disable_bus_master(struct sweep *sweep)
{
	struct gpup2p_peer *peer = sweep->peer;

	if (peer->flags & GPUP2P_ENABLE_KEEP_MASTER || peer->draining ||
	    gpup2p_peer_is_stopped(peer))
		return;
	pci_clear_master(peer->pdev);
	pci_wait_for_pending_transaction(peer->pdev);
	peer->stopped = true;
	sweep_add_all(sweep);
}

static void stop_dma(struct sweep *sweep, struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	if (!gpup2p_pin_is_dma_target(pin))
		return;
	if (sweep->peer->kind == GPUP2P_KIND_VENDOR)
		ask_driver(sweep, pin, reason);
	else if (!sweep->asked_card)
		disable_bus_master(sweep);
	sweep->asked_card = true;
	drain(sweep->peer->pdev);
	drain(pin->claim.gpu);
}

/* A process that abandons only pins that the card never used has affected nobody. */
static bool is_noteworthy(const struct sweep *sweep)
{
	if (sweep->event.reason == GPUP2P_REASON_ABANDONED && !sweep->asked_card)
		return false;
	return sweep->event.revoked || sweep->event.flags & GPUP2P_INCIDENT_STOPPED;
}

/* Stops the card's DMA to each of the sweep's pins, retires them, and reports the event. */
static void sweep_end(struct sweep *sweep)
{
	while (!list_empty(&sweep->pins)) {
		struct gpup2p_pin *pin = list_first_entry(&sweep->pins, struct gpup2p_pin,
							  sweep_node);
		u32 reason = READ_ONCE(pin->revoked);
		struct gpup2p_pin *marker;

		/* Its markers get this reason first, in case the whole card has to stop. */
		while ((marker = gpup2p_take_dependent(pin)))
			sweep_add(sweep, marker, reason);
		stop_dma(sweep, pin, reason);
		if (pin->state == GPUP2P_PIN_LIVE) {
			sweep->event.revoked++;
			trace_gpup2p_revoke(pin, reason);
		}
		list_del_init(&pin->sweep_node);
		gpup2p_pin_retire(pin);
		cond_resched();
	}
	if (is_noteworthy(sweep))
		gpup2p_report_event(sweep->peer, &sweep->event);
	if (sweep->event.revoked)
		gpup2p_peer_announce_loss(sweep->peer);
	put_pid(sweep->event.process.pid);
}

/* Revokes the peer's pins in the VRAM of @gpu, or all of its pins if @gpu is NULL. */
void gpup2p_revoke(struct gpup2p_peer *peer, const struct pci_dev *gpu, enum gpup2p_reason reason)
{
	struct gpup2p_pin *pin;
	struct sweep sweep;

	mutex_lock(&peer->lock);
	sweep_begin(&sweep, peer, reason, gpup2p_current_process());
	list_for_each_entry(pin, &peer->pins, peer_node) {
		if (!gpu || pin->claim.gpu == gpu)
			sweep_add(&sweep, pin, reason);
	}
	/* The GPU's unbind cannot wait for the card's driver to finish unbinding. */
	if (gpu && !list_empty(&sweep.pins))
		peer->draining = false;
	sweep_end(&sweep);
	mutex_unlock(&peer->lock);
}

/* Implements GPUP2P_IOC_STOP. */
void gpup2p_stop_pins(struct gpup2p_file *file, const u32 *handles, u32 count)
{
	struct gpup2p_peer *peer = file->peer;
	struct gpup2p_pin *pin;
	struct sweep sweep;
	u32 i;

	mutex_lock(&peer->lock);
	sweep_begin(&sweep, peer, GPUP2P_REASON_ABANDONED, gpup2p_current_process());
	sweep.event.flags = GPUP2P_INCIDENT_REQUESTED;
	for (i = 0; i < count; i++) {
		pin = gpup2p_pin_find_locked(file, handles[i]);
		if (pin && pin->file == file)
			pin->spared = true;
	}
	/* A pin is stopped only once, however often its handle is repeated. */
	for (i = 0; i < count; i++) {
		pin = gpup2p_pin_find_locked(file, handles[i]);
		if (pin && !pin->asked && !gpup2p_pin_error(pin)) {
			pin->asked = true;
			stop_dma(&sweep, pin, GPUP2P_REASON_ABANDONED);
		}
		cond_resched();
	}
	for (i = 0; i < count; i++) {
		pin = gpup2p_pin_find_locked(file, handles[i]);
		if (pin) {
			pin->spared = false;
			pin->asked = false;
		}
	}
	sweep_end(&sweep);
	mutex_unlock(&peer->lock);
}

/*
 * An overwritten canary suggests that all of that GPU's VRAM was lost. However, any process can
 * overwrite its own canary, so only the pins of the same file are revoked. Other files detect the
 * loss through their own markers.
 */
static void add_lost_vram(struct sweep *sweep, struct gpup2p_pin *marker)
{
	struct gpup2p_pin *pin;

	if (!marker->file || !marker->claim.gpu)
		return;
	list_for_each_entry(pin, &marker->file->pins, file_node) {
		if (pin->claim.gpu == marker->claim.gpu)
			sweep_add(sweep, pin, GPUP2P_REASON_VRAM_LOST);
	}
}

/* Retires the pin if it has been marked as revoked, or if nobody uses it any more. */
static void settle(struct gpup2p_pin *pin, u32 event_flags)
{
	u32 reason = READ_ONCE(pin->revoked);
	struct sweep sweep;

	if (pin->state != GPUP2P_PIN_LIVE)
		return;
	if (!reason) {
		if (!pin->file && !atomic_read(&pin->holds))
			gpup2p_pin_retire(pin);
		return;
	}
	sweep_begin(&sweep, pin->peer, reason, pin->creator);
	sweep.event.flags = reason == GPUP2P_REASON_ABANDONED ? event_flags : 0;
	sweep_add(&sweep, pin, reason);
	if (reason == GPUP2P_REASON_VRAM_LOST)
		add_lost_vram(&sweep, pin);
	sweep_end(&sweep);
}

/*
 * @flags are GPUP2P_RELEASE_* flags. The caller must hold a reference. Returns false if another
 * thread released the pin first.
 */
bool gpup2p_pin_release(struct gpup2p_pin *pin, u32 flags)
{
	struct gpup2p_peer *peer = pin->peer;

	mutex_lock(&peer->lock);
	if (!pin->file) {
		mutex_unlock(&peer->lock);
		return false;
	}
	if (flags & GPUP2P_RELEASE_STOP)
		gpup2p_pin_mark_revoked(pin, GPUP2P_REASON_ABANDONED);
	pin->linger = flags & GPUP2P_RELEASE_LINGER;
	trace_gpup2p_release(pin, READ_ONCE(pin->revoked));
	gpup2p_pin_detach(pin);

	/* Pairs with gpup2p_pin_put(): either we see holds at zero, or it sees the release. */
	smp_mb();
	settle(pin, GPUP2P_INCIDENT_REQUESTED);
	mutex_unlock(&peer->lock);

	if (pin->traits & GPUP2P_TRAIT_MARKER)
		gpup2p_peer_announce_loss(peer);
	gpup2p_pin_unref(pin);
	return true;
}

void gpup2p_release_file(struct gpup2p_file *file)
{
	struct gpup2p_peer *peer = file->peer;
	struct gpup2p_pin *pin, *next;
	struct sweep sweep;

	mutex_lock(&peer->lock);
	if (!list_empty(&file->pins)) {
		/* The last reference to a file can be dropped by any task, so name the creator. */
		pin = list_last_entry(&file->pins, struct gpup2p_pin, file_node);
		sweep_begin(&sweep, peer, GPUP2P_REASON_ABANDONED, pin->creator);
		list_for_each_entry_safe(pin, next, &file->pins, file_node) {
			sweep_add(&sweep, pin, GPUP2P_REASON_ABANDONED);
			gpup2p_pin_detach(pin);
			gpup2p_pin_unref(pin);
		}
		sweep_end(&sweep);
	}
	mutex_unlock(&peer->lock);
}

/* Drops the reference that was taken when the work was queued. */
void gpup2p_pin_work(struct work_struct *work)
{
	struct gpup2p_pin *pin = container_of(work, struct gpup2p_pin, work);
	struct gpup2p_peer *peer = pin->peer;

	mutex_lock(&peer->lock);
	settle(pin, 0);
	mutex_unlock(&peer->lock);
	gpup2p_pin_unref(pin);
}
