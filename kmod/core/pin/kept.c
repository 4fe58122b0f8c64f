// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kept memory: pins that were released although nobody confirmed that the card has stopped. They
 * stay pinned and mapped, so that a late write reaches nobody else's memory. This file records them
 * and their budget, and reclaim.c decides when they are freed.
 *
 * A kept pin belongs to no user. It holds neither the module of its route nor a runtime PM
 * reference to its GPU. The caller of each function holds peer->lock.
 */
#include <linux/dma-buf.h>
#include <linux/pm_runtime.h>
#include <linux/slab.h>

#include "core/pin/pin.h"

static unsigned int keep_vram_mb = 256;
module_param(keep_vram_mb, uint, 0644);
MODULE_PARM_DESC(keep_vram_mb,
		 "MiB of released VRAM to keep for one card, up to a quarter of the BAR (default 256)");

static unsigned int keep_host_mb = 64;
module_param(keep_host_mb, uint, 0644);
MODULE_PARM_DESC(keep_host_mb, "MiB of released host memory to keep for one card (default 64)");

static unsigned int keep_pins = 1024;
module_param(keep_pins, uint, 0644);
MODULE_PARM_DESC(keep_pins,
		 "Released pins to keep for one card, in each kind of memory (default 1024)");

static unsigned int keep_seconds = 30;
module_param(keep_seconds, uint, 0644);
MODULE_PARM_DESC(keep_seconds,
		 "How long to keep a release that alone exceeds the budget (default 30)");

/* Pins that one file releases with no longer pause than this form a batch. */
#define BATCH_PAUSE HZ
#define BAR_SHARE 4

static struct gpup2p_usage budget_of(const struct gpup2p_keep *keep, u32 placement)
{
	u64 vram = min_not_zero(keep->smallest_bar / BAR_SHARE, U64_MAX);

	return (struct gpup2p_usage){
		.bytes = placement == GPUP2P_PLACEMENT_HOST ? (u64)READ_ONCE(keep_host_mb) << 20 :
			 min(vram, (u64)READ_ONCE(keep_vram_mb) << 20),
		.pins = READ_ONCE(keep_pins),
	};
}

static bool exceeds(struct gpup2p_usage usage, struct gpup2p_usage budget)
{
	return usage.bytes > budget.bytes || usage.pins > budget.pins;
}

static struct gpup2p_batch *batch_for(struct gpup2p_pin *pin)
{
	struct gpup2p_keep *keep = &pin->peer->keep;
	struct gpup2p_batch *batch;

	list_for_each_entry_reverse(batch, &keep->batches, node) {
		if (batch->settled || time_after(jiffies, batch->released + BATCH_PAUSE))
			break;
		if (batch->key == pin->batch_key) {
			list_move_tail(&batch->node, &keep->batches);
			return batch;
		}
	}
	/* A release cannot fail, and freeing the memory instead would not be safe. */
	batch = kzalloc(sizeof(*batch), GFP_KERNEL | __GFP_NOFAIL);
	batch->key = pin->batch_key;
	batch->quiet_until = jiffies;
	INIT_LIST_HEAD(&batch->pins);
	list_add_tail(&batch->node, &keep->batches);
	return batch;
}

/* A pin holds all of its dma-buf, which the slots of a ring may share. */
static u64 bytes_added(const struct gpup2p_batch *batch, const struct gpup2p_pin *pin)
{
	const struct dma_buf *dmabuf = pin->claim.dmabuf;

	if (!dmabuf)
		return pin->claim.length;
	if (!list_empty(&batch->pins) &&
	    list_last_entry(&batch->pins, struct gpup2p_pin, peer_node)->claim.dmabuf == dmabuf)
		return 0;
	return dmabuf->size;
}

static void count(struct gpup2p_batch *batch, const struct gpup2p_pin *pin, int sign)
{
	struct gpup2p_usage *total = &pin->peer->keep.usage[pin->placement];
	struct gpup2p_usage *own = &batch->usage[pin->placement];

	total->bytes += sign * pin->kept_bytes;
	total->pins += sign;
	own->bytes += sign * pin->kept_bytes;
	own->pins += sign;
}

/* A buffer that is pinned again and again stays where it is, so its latest pin is enough. */
static void free_duplicate(const struct gpup2p_pin *pin)
{
	struct gpup2p_batch *batch;
	struct gpup2p_pin *old;

	if (!pin->claim.dmabuf || pin->exclusive)
		return;
	list_for_each_entry(batch, &pin->peer->keep.batches, node) {
		list_for_each_entry(old, &batch->pins, peer_node) {
			if (old->claim.dmabuf == pin->claim.dmabuf && !old->exclusive &&
			    old->claim.offset == pin->claim.offset &&
			    old->claim.length == pin->claim.length) {
				gpup2p_kept_free(pin->peer, batch, &(struct gpup2p_need){ .pin = old });
				return;
			}
		}
	}
}

/* Takes the place of gpup2p_pin_retire() for a live pin that has been detached from its file. */
void gpup2p_pin_keep(struct gpup2p_pin *pin)
{
	struct gpup2p_keep *keep = &pin->peer->keep;
	struct gpup2p_batch *batch;

	lockdep_assert_held(&pin->peer->lock);
	free_duplicate(pin);
	batch = batch_for(pin);
	gpup2p_pin_disown(pin);
	gpup2p_fingerprint_renew(pin);
	batch->released = jiffies;
	if (pin->fingerprint.used)
		batch->quiet_until = jiffies + GPUP2P_QUIET_TIME;

	pin->kept_bytes = bytes_added(batch, pin);
	count(batch, pin, 1);
	list_move_tail(&pin->peer_node, &batch->pins);
	WRITE_ONCE(pin->batch, batch);
	if (pin->claim.gpu) {
		keep->smallest_bar = min_not_zero(keep->smallest_bar, pin->claim.aperture.length);
		gpup2p_gpu_allow_sleep(pin->claim.gpu);
	}
	module_put(pin->route_owner);
	pin->route_owner = NULL;

	if (exceeds(batch->usage[pin->placement], budget_of(keep, pin->placement)))
		keep->exempt = batch;
	queue_delayed_work(system_freezable_wq, &keep->work, GPUP2P_KEEP_PERIOD);
}

static bool matches(const struct gpup2p_pin *pin, const struct gpup2p_need *need)
{
	return (!need->placements || need->placements & BIT(pin->placement)) &&
	       (!need->gpu || pin->claim.gpu == need->gpu) &&
	       (!need->route || pin->route == need->route) &&
	       (!need->pin || pin == need->pin) &&
	       (!need->bulk || pin->claim.gpu || pin->claim.length > PAGE_SIZE);
}

static bool can_give(const struct gpup2p_batch *batch, const struct gpup2p_need *need)
{
	const struct gpup2p_pin *pin;

	list_for_each_entry(pin, &batch->pins, peer_node) {
		if (matches(pin, need))
			return true;
	}
	return false;
}

/* Returns the oldest batch that has memory for @need, or NULL. */
struct gpup2p_batch *gpup2p_kept_oldest(struct gpup2p_peer *peer, const struct gpup2p_need *need)
{
	struct gpup2p_batch *batch;

	list_for_each_entry(batch, &peer->keep.batches, node) {
		if (can_give(batch, need))
			return batch;
	}
	return NULL;
}

static struct gpup2p_batch *excess_in(struct gpup2p_keep *keep, u32 placement,
				      struct gpup2p_need *need)
{
	struct gpup2p_usage usage = keep->usage[placement], budget = budget_of(keep, placement);
	struct gpup2p_batch *batch, *oldest = NULL;

	if (keep->exempt) {
		usage.bytes -= keep->exempt->usage[placement].bytes;
		usage.pins -= keep->exempt->usage[placement].pins;
	}
	if (!exceeds(usage, budget))
		return NULL;

	*need = (struct gpup2p_need){ .placements = BIT(placement), .bulk = usage.pins <= budget.pins };
	list_for_each_entry(batch, &keep->batches, node) {
		/* A batch that can never fit must not push out the older ones that do. */
		bool too_large = exceeds(batch->usage[placement], budget);

		if (batch == keep->exempt || (oldest && !too_large) || !can_give(batch, need))
			continue;
		if (too_large)
			return batch;
		oldest = batch;
	}
	return oldest;
}

/* Returns the batch that must give up the memory in @need for the sake of the budget, or NULL. */
struct gpup2p_batch *gpup2p_kept_excess(struct gpup2p_peer *peer, struct gpup2p_need *need)
{
	struct gpup2p_keep *keep = &peer->keep;

	if (keep->exempt && (jiffies - keep->exempt->released) / HZ >= READ_ONCE(keep_seconds))
		keep->exempt = NULL;
	return excess_in(keep, GPUP2P_PLACEMENT_VRAM, need) ?:
	       excess_in(keep, GPUP2P_PLACEMENT_HOST, need);
}

/* Frees the pins that match @need, and also the batch if that leaves it empty. */
void gpup2p_kept_free(struct gpup2p_peer *peer, struct gpup2p_batch *batch,
		      const struct gpup2p_need *need)
{
	struct gpup2p_pin *pin, *next;

	list_for_each_entry_safe(pin, next, &batch->pins, peer_node) {
		if (!matches(pin, need))
			continue;
		count(batch, pin, -1);
		/* Unpinning needs the GPU, and drops this reference. */
		if (pin->claim.gpu)
			pm_runtime_get_sync(&pin->claim.gpu->dev);
		gpup2p_pin_free(pin);
		cond_resched();
	}
	if (!list_empty(&batch->pins))
		return;
	if (peer->keep.exempt == batch)
		peer->keep.exempt = NULL;
	list_del(&batch->node);
	kfree(batch);
}

/* Call this when all of the card's DMA has stopped. */
void gpup2p_kept_free_all(struct gpup2p_peer *peer)
{
	struct gpup2p_batch *batch, *next;

	list_for_each_entry_safe(batch, next, &peer->keep.batches, node)
		gpup2p_kept_free(peer, batch, &(struct gpup2p_need){});
}

/* Removes the card's mappings, and leaves the memory pinned. */
void gpup2p_kept_unmap(struct gpup2p_peer *peer)
{
	struct gpup2p_batch *batch;
	struct gpup2p_pin *pin;

	list_for_each_entry(batch, &peer->keep.batches, node) {
		list_for_each_entry(pin, &batch->pins, peer_node)
			gpup2p_pin_unmap(pin);
	}
}

static struct gpup2p_kept describe(const struct gpup2p_keep *keep, u32 placement)
{
	struct gpup2p_usage budget = budget_of(keep, placement);

	return (struct gpup2p_kept){
		.bytes = keep->usage[placement].bytes,
		.byte_budget = budget.bytes,
		.pins = keep->usage[placement].pins,
		.pin_budget = budget.pins,
	};
}

void gpup2p_kept_describe(const struct gpup2p_peer *peer, struct gpup2p_peer_status *status)
{
	status->kept_vram = describe(&peer->keep, GPUP2P_PLACEMENT_VRAM);
	status->kept_host = describe(&peer->keep, GPUP2P_PLACEMENT_HOST);
}
