// SPDX-License-Identifier: GPL-2.0-only
/*
 * Frees kept memory when its room is needed. A batch that has stayed unchanged is simply freed. If
 * the card has written to any pin of it, the card is stopped first.
 */
#include <linux/sched/signal.h>

#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

/* For this long after a release, a write may belong to a frame that was already in flight. */
#define SETTLE_TIME (2 * HZ)
/* After such a write, the batch must stay unchanged for this long. */
#define LONG_QUIET_TIME (HZ / 2)

static bool is_due_to_settle(const struct gpup2p_batch *batch)
{
	return !batch->settled && time_after_eq(jiffies, batch->released + SETTLE_TIME);
}

/* Renews the batch's fingerprints, and draws the conclusions. */
static enum gpup2p_change inspect(struct gpup2p_batch *batch)
{
	enum gpup2p_change change = GPUP2P_UNCHANGED;
	bool settles = is_due_to_settle(batch);
	struct gpup2p_pin *pin;

	list_for_each_entry(pin, &batch->pins, peer_node) {
		enum gpup2p_change own = gpup2p_fingerprint_renew(pin);

		change = max(change, own);
		cond_resched();
	}
	if (change == GPUP2P_WRITTEN && batch->settled)
		batch->written_late = true;
	/* A GPU that sleeps between any two inspections must not put the end off for ever. */
	else if (change == GPUP2P_WRITTEN || (change == GPUP2P_LOST && !batch->was_lost))
		batch->quiet_until = jiffies + LONG_QUIET_TIME;
	batch->was_lost = change == GPUP2P_LOST;
	batch->settled |= settles;
	return change;
}

static void stop_and_free(struct gpup2p_peer *peer, struct gpup2p_batch *batch)
{
	struct gpup2p_pin *pin = list_first_entry(&batch->pins, struct gpup2p_pin, peer_node);
	struct gpup2p_sweep sweep;

	gpup2p_sweep_begin(&sweep, peer, GPUP2P_REASON_RELEASED, pin->creator);
	list_for_each_entry(pin, &batch->pins, peer_node)
		gpup2p_sweep_stop(&sweep, pin, GPUP2P_REASON_RELEASED);
	gpup2p_kept_free(peer, batch, &(struct gpup2p_need){});
	gpup2p_sweep_end(&sweep);
}

/* Returns the jiffies for which the batch must still be observed. */
static unsigned long time_left(const struct gpup2p_batch *batch)
{
	unsigned long left = batch->quiet_until - jiffies;

	return left <= LONG_QUIET_TIME ? left : 0;
}

/* Returns 0 if it has freed the memory, and otherwise the jiffies after which to try again. */
static unsigned long try_to_free(struct gpup2p_peer *peer, struct gpup2p_batch *batch,
				 const struct gpup2p_need *need)
{
	unsigned long left = time_left(batch);
	struct gpup2p_batch *other;

	if (left)
		return left;
	/* What has erased one batch has erased the others, which can be observed at the same time. */
	if (inspect(batch) == GPUP2P_LOST && time_left(batch)) {
		list_for_each_entry(other, &peer->keep.batches, node) {
			if (other != batch)
				inspect(other);
		}
	}
	if (batch->written_late) {
		stop_and_free(peer, batch);
		return 0;
	}
	left = time_left(batch);
	if (!left)
		gpup2p_kept_free(peer, batch, need);
	return left;
}

/*
 * Frees what exceeds the budget, as far as that needs no waiting. Returns 0 if it is all gone, and
 * otherwise the jiffies after which to try again. The caller holds peer->lock.
 */
unsigned long gpup2p_reclaim_excess(struct gpup2p_peer *peer)
{
	struct gpup2p_batch *batch;
	struct gpup2p_need need;
	unsigned long left = 0;

	lockdep_assert_held(&peer->lock);
	while (!left && (batch = gpup2p_kept_excess(peer, &need)))
		left = try_to_free(peer, batch, &need);
	return left;
}

/* A release never waits, so a new pin does, or a loop of the two could outrun the budget. */
int gpup2p_reclaim_wait(struct gpup2p_peer *peer, struct gpup2p_refusal *why)
{
	for (;;) {
		unsigned long left;

		mutex_lock(&peer->lock);
		left = gpup2p_reclaim_excess(peer);
		mutex_unlock(&peer->lock);
		if (!left)
			return 0;
		if (schedule_timeout_interruptible(left) && signal_pending(current))
			return gpup2p_refuse(why, GPUP2P_REASON_INTERRUPTED);
	}
}

/*
 * Frees the memory for @need in the oldest batch that has any, and returns false if none has. It
 * may sleep until that batch has settled.
 */
static bool reclaim_oldest(struct gpup2p_peer *peer, const struct gpup2p_need *need)
{
	bool found = false;

	for (;;) {
		struct gpup2p_batch *batch;
		unsigned long left;

		mutex_lock(&peer->lock);
		batch = gpup2p_kept_oldest(peer, need);
		found |= !!batch;
		left = batch ? try_to_free(peer, batch, need) : 0;
		mutex_unlock(&peer->lock);
		if (!left)
			return found;
		schedule_timeout_uninterruptible(left);
	}
}

/* Frees all of the peer's memory for @need. The caller must have made sure that no more is kept. */
void gpup2p_reclaim_all(struct gpup2p_peer *peer, const struct gpup2p_need *need)
{
	while (reclaim_oldest(peer, need))
		cond_resched();
}

/* Frees a kept pin that its exporter has taken back. The caller holds peer->lock. */
void gpup2p_reclaim_revoked(struct gpup2p_pin *pin)
{
	gpup2p_kept_free(pin->peer, pin->batch, &(struct gpup2p_need){ .pin = pin });
}

int gpup2p_ioctl_reclaim(struct gpup2p_call *call)
{
	struct gpup2p_reclaim *arg = call->arg;
	struct gpup2p_peer *peer = call->file->peer;
	struct pci_dev *gpu;

	if (arg->flags & ~GPUP2P_RECLAIM_GPU || arg->gpu.reserved)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_ARGUMENT);
	if (!(arg->flags & GPUP2P_RECLAIM_GPU)) {
		arg->freed = reclaim_oldest(peer, &(struct gpup2p_need){ .bulk = true }) ||
			     reclaim_oldest(peer, &(struct gpup2p_need){});
		return 0;
	}

	gpu = pci_get_domain_bus_and_slot(arg->gpu.domain, arg->gpu.bus, arg->gpu.devfn);
	if (!gpu)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_NO_DEVICE);
	arg->freed = false;
	gpup2p_for_each_peer(peer)
		arg->freed = arg->freed || reclaim_oldest(peer, &(struct gpup2p_need){ .gpu = gpu });
	pci_dev_put(gpu);
	return 0;
}

/* Takes each batch's fingerprints when it has settled, and ends an exemption from the budget. */
static void keep_work(struct work_struct *work)
{
	struct gpup2p_peer *peer = container_of(work, struct gpup2p_peer, keep.work.work);
	struct gpup2p_batch *batch;
	bool again;

	mutex_lock(&peer->lock);
	again = gpup2p_reclaim_excess(peer) || peer->keep.exempt;
	list_for_each_entry(batch, &peer->keep.batches, node) {
		if (is_due_to_settle(batch))
			inspect(batch);
		again |= !batch->settled;
	}
	if (again)
		queue_delayed_work(system_freezable_wq, &peer->keep.work, GPUP2P_KEEP_PERIOD);
	mutex_unlock(&peer->lock);
}

void gpup2p_keep_init(struct gpup2p_keep *keep)
{
	INIT_LIST_HEAD(&keep->batches);
	INIT_DELAYED_WORK(&keep->work, keep_work);
}
