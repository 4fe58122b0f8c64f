// SPDX-License-Identifier: GPL-2.0-only
/*
 * eventfd notifications. A watch is a request to signal an eventfd once, when a marker reaches a
 * value. One work item per peer polls all of that peer's watches.
 */
#include <linux/slab.h>

#include "core.h"

struct gpup2p_watch {
	struct list_head peer_node;
	struct list_head pin_node;
	struct gpup2p_pin *pin;
	struct eventfd_ctx *eventfd;
	u32 from;
	u32 count;
};

static void watch_free(struct gpup2p_watch *watch)
{
	list_del(&watch->peer_node);
	list_del(&watch->pin_node);
	eventfd_ctx_put(watch->eventfd);
	gpup2p_pin_unref(watch->pin);
	kfree(watch);
}

/*
 * A watch also fires when its pin is revoked or released, so it is freed at most one scan after its
 * file is closed.
 */
static bool fire_if_due(struct gpup2p_watch *watch)
{
	u32 value;

	if (!gpup2p_marker_test(watch->pin, watch->from, watch->count, &value))
		return false;
	eventfd_signal(watch->eventfd);
	watch_free(watch);
	return true;
}

/*
 * Runs for as long as the peer has watches. Holds a reference to the peer, and drops it on return.
 */
void gpup2p_watch_work(struct work_struct *work)
{
	struct gpup2p_peer *peer = container_of(work, struct gpup2p_peer, watch_work);
	struct gpup2p_watch *watch, *next;
	u64 last_fired = ktime_get_ns();
	bool more;

	do {
		int wakes = atomic_read_acquire(&peer->wakes);

		mutex_lock(&peer->watch_lock);
		list_for_each_entry_safe(watch, next, &peer->watches, peer_node) {
			if (fire_if_due(watch))
				last_fired = ktime_get_ns();
			cond_resched();
		}
		more = !list_empty(&peer->watches);
		peer->watching = more;
		mutex_unlock(&peer->watch_lock);

		if (more)
			gpup2p_marker_sleep(peer, wakes, ktime_get_ns() - last_fired, U64_MAX);
	} while (more);
	gpup2p_peer_put(peer);
}

/* On success, takes over the caller's reference to @eventfd. */
static int add_locked(struct gpup2p_pin *pin, const struct gpup2p_wait *wait,
		      struct eventfd_ctx *eventfd, struct gpup2p_refusal *why)
{
	struct gpup2p_watch *watch, *replaced = NULL;
	struct gpup2p_peer *peer = pin->peer;
	u32 others = 0;

	list_for_each_entry(watch, &pin->watches, pin_node) {
		if (watch->eventfd == eventfd)
			replaced = watch;
		else
			others++;
	}
	if (others >= GPUP2P_MAX_WATCHES)
		return gpup2p_refuse(why, GPUP2P_REASON_OBJECT_LIMIT);
	watch = kmalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch)
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);
	if (replaced)
		watch_free(replaced);

	refcount_inc(&pin->refs);
	watch->pin = pin;
	watch->eventfd = eventfd;
	watch->from = wait->from;
	watch->count = wait->count;
	list_add_tail(&watch->peer_node, &peer->watches);
	list_add_tail(&watch->pin_node, &pin->watches);

	if (!fire_if_due(watch) && !peer->watching) {
		peer->watching = true;
		refcount_inc(&peer->refs);
		queue_work(gpup2p_wq, &peer->watch_work);
	}
	return 0;
}

int gpup2p_watch_add(struct gpup2p_pin *pin, const struct gpup2p_wait *wait,
		     struct gpup2p_refusal *why)
{
	struct eventfd_ctx *eventfd = eventfd_ctx_fdget(wait->eventfd);
	int ret;

	if (IS_ERR(eventfd))
		return gpup2p_refuse(why, GPUP2P_REASON_BAD_ARGUMENT);
	mutex_lock(&pin->peer->watch_lock);
	ret = add_locked(pin, wait, eventfd, why);
	mutex_unlock(&pin->peer->watch_lock);
	if (ret)
		eventfd_ctx_put(eventfd);
	return ret;
}
