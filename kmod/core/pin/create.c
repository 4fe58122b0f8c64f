// SPDX-License-Identifier: GPL-2.0-only
/* The steps of creating a pin that are common to VRAM, host memory and BAR windows. */
#include <linux/dma-buf.h>
#include <linux/slab.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"
#include "core/pin/pin.h"
#include "core/uapi/uapi.h"
#include "core/wait/wait.h"
#include "core/trace.h"

/*
 * Allocates the structure for a pin of @length bytes. @start determines the offset of the first
 * byte in its page. Returns an ERR_PTR on failure.
 */
struct gpup2p_pin *gpup2p_pin_alloc(struct gpup2p_call *call, enum gpup2p_placement placement,
				    u32 flags, u64 start, u64 length)
{
	struct gpup2p_peer *peer = call->file->peer;
	u32 page_offset = offset_in_page(start);
	struct gpup2p_pin *pin;

	if (!length || length > GPUP2P_MAX_LENGTH - page_offset || start + length < start ||
	    (flags & GPUP2P_PIN_MARKER && (page_offset || length != GPUP2P_MARKER_SIZE)))
		return ERR_PTR(gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_RANGE));
	pin = kzalloc(sizeof(*pin), GFP_KERNEL_ACCOUNT);
	if (!pin)
		return ERR_PTR(gpup2p_refuse(&call->why, GPUP2P_REASON_NO_MEMORY));

	refcount_set(&pin->refs, 1);
	refcount_inc(&peer->refs);
	pin->peer = peer;
	pin->placement = placement;
	pin->traits = flags & GPUP2P_PIN_MARKER ? GPUP2P_TRAIT_MARKER : 0;
	pin->exclusive = placement == GPUP2P_PLACEMENT_HOST;
	pin->page_offset = page_offset;
	pin->length = length;
	pin->creator = gpup2p_current_process();
	get_pid(pin->creator.pid);
	pin->claim.peer = peer->pdev;
	pin->claim.length = PAGE_ALIGN(page_offset + length);
	pin->claim.flags = flags;
	INIT_WORK(&pin->work, gpup2p_pin_work);
	INIT_LIST_HEAD(&pin->pending_node);
	INIT_LIST_HEAD(&pin->sweep_node);
	INIT_LIST_HEAD(&pin->dependents);
	INIT_LIST_HEAD(&pin->dependencies);
	INIT_LIST_HEAD(&pin->watches);
	mutex_init(&pin->mmap_lock);
	spin_lock_init(&pin->marker_lock);
	return pin;
}

static int begin(struct gpup2p_pin *pin, struct gpup2p_refusal *why)
{
	int ret = 0;

	down_read(&gpup2p_gate);
	if (pin->peer->closed)
		ret = gpup2p_refuse(why, pin->peer->closed);
	else if (gpup2p_suspending)
		ret = gpup2p_refuse(why, GPUP2P_REASON_SUSPENDED);
	else
		gpup2p_pending_begin(pin);
	up_read(&gpup2p_gate);
	return ret;
}

/* Trims the bus ranges, which cover whole pages until now, to the requested bytes. */
static int trim_ranges(struct gpup2p_pin *pin, struct gpup2p_refusal *why)
{
	struct gpup2p_ranges *bus = &pin->bus;
	struct device *dev = &pin->peer->pdev->dev;

	if (pin->claim.flags & GPUP2P_PIN_CONTIGUOUS && bus->count > 1)
		return gpup2p_refuse_with(why, GPUP2P_REASON_SCATTERED, bus->count, 1);

	bus->at[0].address += pin->page_offset;
	bus->at[0].length -= pin->page_offset;
	bus->at[bus->count - 1].length -= pin->claim.length - pin->page_offset - pin->length;

	if (pin->peer->kind == GPUP2P_KIND_VENDOR && pin->placement != GPUP2P_PLACEMENT_WINDOW &&
	    gpup2p_ranges_to_sgt(bus, &pin->sgt, dma_get_max_seg_size(dev)))
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);
	return 0;
}

/*
 * Adds the pin to the lists that revocation walks. Its handle is only reserved: lookups fail until
 * gpup2p_pin_publish().
 */
static int go_live(struct gpup2p_pin *pin, struct gpup2p_file *file, struct gpup2p_refusal *why)
{
	struct gpup2p_peer *peer = pin->peer;
	u32 revoked = READ_ONCE(pin->revoked) ?: peer->closed;

	if (revoked)
		return gpup2p_refuse(why, revoked);
	if (pin->placement != GPUP2P_PLACEMENT_WINDOW && gpup2p_peer_is_stopped(peer))
		return gpup2p_refuse(why, GPUP2P_REASON_PEER_STOPPED);
	if (xa_alloc_cyclic(&peer->handles, &pin->handle, NULL, XA_LIMIT(1, GPUP2P_MAX_HANDLE),
			    &peer->next_handle, GFP_KERNEL) < 0)
		return gpup2p_refuse(why, GPUP2P_REASON_NO_MEMORY);

	refcount_add(2, &pin->refs);
	list_add_tail(&pin->peer_node, &peer->pins);
	list_add_tail(&pin->file_node, &file->pins);
	pin->file = file;
	pin->mapping = file->mapping;
	pin->state = GPUP2P_PIN_LIVE;
	return 0;
}

/*
 * Calls @fill to obtain the pin's memory and bus ranges, and performs the steps that all kinds of
 * memory share. Consumes the caller's reference, which passes to call->made on success.
 */
int gpup2p_pin_make(struct gpup2p_pin *pin, struct gpup2p_call *call, gpup2p_fill_fn *fill)
{
	struct gpup2p_refusal *why = &call->why;
	struct gpup2p_peer *peer = pin->peer;
	int ret;

	ret = gpup2p_reclaim_wait(peer, why) ?: begin(pin, why) ?:
	      gpup2p_account_charge(pin, why) ?: fill(pin, call) ?:
	      trim_ranges(pin, why) ?: gpup2p_marker_init(pin, why);

	mutex_lock(&peer->lock);
	if (!ret)
		ret = go_live(pin, call->file, why);
	trace_gpup2p_pin(pin, ret ? why->reason : GPUP2P_REASON_NONE);
	if (ret) {
		peer->pins_refused++;
		gpup2p_pin_retire(pin);
	} else {
		call->file->last_created = ++peer->pins_created;
	}
	mutex_unlock(&peer->lock);
	gpup2p_pending_end(pin);

	if (ret)
		gpup2p_pin_unref(pin);
	else
		call->made = pin;
	return ret;
}

void gpup2p_pin_publish(struct gpup2p_pin *pin)
{
	/* The slot is reserved, so this cannot fail. */
	xa_store(&pin->peer->handles, pin->handle, pin, GFP_KERNEL);
}
