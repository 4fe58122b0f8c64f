// SPDX-License-Identifier: GPL-2.0-only
/*
 * GPUP2P_IOC_DEPEND: records that a marker must be revoked when another pin is. A dependency is
 * protected by peer->lock, and is removed when either of its pins is retired.
 */
#include <linux/slab.h>

#include "core/peer/peer.h"
#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

struct dependency {
	struct list_head in_pin;
	struct list_head in_marker;
	struct gpup2p_pin *marker;
};

static struct gpup2p_pin *drop(struct dependency *dependency)
{
	struct gpup2p_pin *marker = dependency->marker;

	gpup2p_account_remove_dependency(marker);
	list_del(&dependency->in_pin);
	list_del(&dependency->in_marker);
	kfree(dependency);
	return marker;
}

/* Removes one dependency on @pin, and returns its marker. Returns NULL if there is none. */
struct gpup2p_pin *gpup2p_take_dependent(struct gpup2p_pin *pin)
{
	if (list_empty(&pin->dependents))
		return NULL;
	return drop(list_first_entry(&pin->dependents, struct dependency, in_pin));
}

void gpup2p_drop_dependencies(struct gpup2p_pin *pin)
{
	struct dependency *dependency, *next;

	list_for_each_entry_safe(dependency, next, &pin->dependents, in_pin)
		drop(dependency);
	list_for_each_entry_safe(dependency, next, &pin->dependencies, in_marker)
		drop(dependency);
}

static int add_locked(struct gpup2p_call *call)
{
	const struct gpup2p_depend *arg = call->arg;
	struct gpup2p_pin *marker = gpup2p_pin_find_locked(call->file, arg->marker);
	struct gpup2p_pin *pin = gpup2p_pin_find_locked(call->file, arg->handle);
	struct dependency *dependency;
	enum gpup2p_reason error;
	int ret;

	if (!marker || !pin || marker->file != call->file)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_HANDLE);
	if (!(marker->traits & GPUP2P_TRAIT_MARKER))
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_ARGUMENT);
	error = gpup2p_pin_error(marker) ?: gpup2p_pin_error(pin);
	if (error)
		return gpup2p_refuse(&call->why, error);
	list_for_each_entry(dependency, &pin->dependents, in_pin) {
		if (dependency->marker == marker)
			return 0;
	}

	dependency = kmalloc(sizeof(*dependency), GFP_KERNEL_ACCOUNT);
	if (!dependency)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_NO_MEMORY);
	ret = gpup2p_account_add_dependency(marker, &call->why);
	if (ret) {
		kfree(dependency);
		return ret;
	}
	dependency->marker = marker;
	list_add(&dependency->in_pin, &pin->dependents);
	list_add(&dependency->in_marker, &marker->dependencies);
	return 0;
}

int gpup2p_ioctl_depend(struct gpup2p_call *call)
{
	struct gpup2p_peer *peer = call->file->peer;
	int ret;

	mutex_lock(&peer->lock);
	ret = add_locked(call);
	mutex_unlock(&peer->lock);
	return ret;
}
