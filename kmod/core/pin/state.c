// SPDX-License-Identifier: GPL-2.0-only
/*
 * The reference count and run-time state of an existing pin. create.c creates pins, and revoke.c,
 * stop.c and retire.c tear them down.
 *
 * A struct gpup2p_pin outlives the memory that it pins. References are held by the peer's list of
 * pins or a batch of kept ones (until the memory is unpinned), the owning file (until the pin is
 * released), CPU mappings, eventfd notifications, the card's driver, queued work and running
 * ioctls.
 */
#include <linux/capability.h>
#include <linux/slab.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"
#include "core/pin/pin.h"

/* Runs all of the core's deferred work. main.c creates it. */
struct workqueue_struct *gpup2p_wq;

/* Returns the pin of @file that has this handle, with a new reference, or NULL. */
struct gpup2p_pin *gpup2p_pin_find(struct gpup2p_file *file, u32 handle)
{
	struct xarray *handles = &file->peer->handles;
	struct gpup2p_pin *pin;

	xa_lock(handles);
	pin = xa_load(handles, handle);
	if (pin && READ_ONCE(pin->file) == file)
		refcount_inc(&pin->refs);
	else
		pin = NULL;
	xa_unlock(handles);
	return pin;
}

bool gpup2p_pin_is_callers(const struct gpup2p_pin *pin)
{
	return uid_eq(pin->creator.uid, current_euid()) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

/*
 * Returns the pin with this handle if it belongs to @file or to the calling user, or NULL. The
 * caller holds peer->lock, which keeps the pin alive.
 */
struct gpup2p_pin *gpup2p_pin_find_locked(struct gpup2p_file *file, u32 handle)
{
	struct gpup2p_pin *pin = xa_load(&file->peer->handles, handle);

	lockdep_assert_held(&file->peer->lock);
	return pin && (pin->file == file || gpup2p_pin_is_callers(pin)) ? pin : NULL;
}

/* Returns whether the card may ever have been told to access the pin. */
bool gpup2p_pin_is_dma_target(const struct gpup2p_pin *pin)
{
	return pin->placement != GPUP2P_PLACEMENT_WINDOW && !(pin->claim.flags & GPUP2P_PIN_NO_DMA);
}

/* May sleep. */
void gpup2p_pin_unref(struct gpup2p_pin *pin)
{
	if (!refcount_dec_and_test(&pin->refs))
		return;
	gpup2p_dummy_page_free(pin);
	sg_free_table(&pin->sgt);
	gpup2p_ranges_free(&pin->bus);
	put_pid(pin->creator.pid);
	gpup2p_peer_put(pin->peer);
	kfree(pin);
}

/* Returns the reason why the pin's owner can no longer use it, or 0 if it is usable. */
enum gpup2p_reason gpup2p_pin_error(const struct gpup2p_pin *pin)
{
	return READ_ONCE(pin->revoked) ?: READ_ONCE(pin->file) ? 0 : GPUP2P_REASON_RELEASED;
}

/* Callable from any context. The caller must see to the teardown, as by gpup2p_pin_schedule(). */
void gpup2p_pin_mark_revoked(struct gpup2p_pin *pin, enum gpup2p_reason reason)
{
	cmpxchg(&pin->revoked, GPUP2P_REASON_NONE, reason);
}

/* Queues gpup2p_pin_work(). Callable from any context in which the pin cannot be freed. */
void gpup2p_pin_schedule(struct gpup2p_pin *pin)
{
	refcount_inc(&pin->refs);
	if (!queue_work(gpup2p_wq, &pin->work))
		refcount_dec(&pin->refs);
}
