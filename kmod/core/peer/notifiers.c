// SPDX-License-Identifier: GPL-2.0-only
/* Revokes pins when the driver of a card or of a GPU is unbound, and before system suspend. */
#include <linux/suspend.h>

#include "core/peer/peer.h"
#include "core/pin/pin.h"

/* Revokes the pins in the VRAM of @gpu, or all pins if it is NULL. New ones must be blocked. */
static void revoke_everywhere(const struct pci_dev *gpu, enum gpup2p_reason reason)
{
	struct gpup2p_peer *peer;

	gpup2p_pending_cancel(NULL, gpu, reason);
	gpup2p_for_each_peer(peer) {
		gpup2p_revoke(peer, gpu, reason);
		if (gpu)
			gpup2p_reclaim_all(peer, &(struct gpup2p_need){ .gpu = gpu });
	}
}

static void driver_unbinding(struct pci_dev *pdev)
{
	struct gpup2p_peer *peer;

	down_write(&gpup2p_gate);
	gpup2p_unbind_begin(pdev);
	up_write(&gpup2p_gate);
	revoke_everywhere(pdev, GPUP2P_REASON_GPU_GONE);

	peer = gpup2p_peer_get(pdev);
	if (!peer)
		return;
	/*
	 * DMA mappings must be removed while the driver is still bound. However, a driver that does
	 * not know about gpup2p may need DMA to shut its card down, so such a card is stopped, and
	 * its memory unpinned, only after the unbind.
	 */
	mutex_lock(&peer->lock);
	peer->draining = peer->kind != GPUP2P_KIND_VENDOR;
	mutex_unlock(&peer->lock);
	gpup2p_peer_close(peer, GPUP2P_REASON_PEER_GONE, true);
	gpup2p_peer_put(peer);
}

static void driver_unbound(struct pci_dev *pdev)
{
	struct gpup2p_peer *peer = gpup2p_peer_get(pdev);

	if (peer) {
		gpup2p_peer_remove(peer);
		gpup2p_peer_put(peer);
	}
	down_write(&gpup2p_gate);
	gpup2p_unbind_end(pdev);
	up_write(&gpup2p_gate);
}

static int bus_event(struct notifier_block *block, unsigned long event, void *dev)
{
	if (event == BUS_NOTIFY_UNBIND_DRIVER)
		driver_unbinding(to_pci_dev(dev));
	else if (event == BUS_NOTIFY_UNBOUND_DRIVER)
		driver_unbound(to_pci_dev(dev));
	else
		return NOTIFY_DONE;
	return NOTIFY_OK;
}

/*
 * GPU drivers do not save the contents of pinned buffers, so no pin can survive a suspend. Kept
 * memory stays, because nobody needs its contents and the card may still have its addresses.
 */
static int power_event(struct notifier_block *block, unsigned long event, void *unused)
{
	bool suspending = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
			  event == PM_RESTORE_PREPARE;

	down_write(&gpup2p_gate);
	WRITE_ONCE(gpup2p_suspending, suspending);
	WRITE_ONCE(gpup2p_power_events, gpup2p_power_events + 1);
	up_write(&gpup2p_gate);
	if (suspending)
		revoke_everywhere(NULL, GPUP2P_REASON_SUSPENDED);
	return NOTIFY_OK;
}

static struct notifier_block bus_notifier = { .notifier_call = bus_event };
/* Runs before the GPU driver's notifier, which evicts only the buffers that are not pinned. */
static struct notifier_block power_notifier = { .notifier_call = power_event, .priority = 1 };

int gpup2p_events_init(void)
{
	int ret = bus_register_notifier(&pci_bus_type, &bus_notifier);

	if (ret)
		return ret;
	ret = register_pm_notifier(&power_notifier);
	if (ret)
		bus_unregister_notifier(&pci_bus_type, &bus_notifier);
	return ret;
}

void gpup2p_events_exit(void)
{
	struct gpup2p_peer *peer;

	/* No device file is open, so only idle peers that are bound to other drivers remain. */
	gpup2p_for_each_peer(peer)
		gpup2p_peer_remove(peer);

	unregister_pm_notifier(&power_notifier);
	bus_unregister_notifier(&pci_bus_type, &bus_notifier);
	gpup2p_gate_exit();
}
