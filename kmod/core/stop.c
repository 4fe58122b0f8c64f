// SPDX-License-Identifier: GPL-2.0-only
/* GPUP2P_IOC_STOP and GPUP2P_IOC_RESTART: stop and restart a card at a user's request. */
#include <linux/capability.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core.h"

int gpup2p_ioctl_stop(struct gpup2p_call *call)
{
	const struct gpup2p_stop *arg = call->arg;
	u32 *handles;

	if (arg->reserved || !arg->count || arg->count > GPUP2P_MAX_STOP_HANDLES)
		return gpup2p_refuse(&call->why, GPUP2P_REASON_BAD_ARGUMENT);
	handles = vmemdup_user(u64_to_user_ptr(arg->handles), arg->count * sizeof(*handles));
	if (IS_ERR(handles)) {
		gpup2p_refuse_errno(&call->why, PTR_ERR(handles), GPUP2P_REASON_BAD_ARGUMENT);
		return PTR_ERR(handles);
	}
	gpup2p_stop_pins(call->file, handles, arg->count);
	kvfree(handles);
	return 0;
}

int gpup2p_ioctl_restart(struct gpup2p_call *call)
{
	struct gpup2p_peer *peer = call->file->peer;
	int ret = 0;

	mutex_lock(&peer->lock);
	if (peer->closed) {
		ret = gpup2p_refuse(&call->why, peer->closed);
	} else if (!(peer->flags & GPUP2P_ENABLE_USER_RESTART) && !capable(CAP_SYS_ADMIN)) {
		ret = gpup2p_refuse(&call->why, GPUP2P_REASON_PERMISSION);
	} else if (gpup2p_peer_is_stopped(peer)) {
		pci_set_master(peer->pdev);
		peer->stopped = false;
		gpup2p_report_restart(peer);
	}
	mutex_unlock(&peer->lock);
	return ret;
}
