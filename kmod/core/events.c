// SPDX-License-Identifier: GPL-2.0-only
/* Revokes pins when the driver of a card or of a GPU is unbound, and before system suspend. */
#include <linux/suspend.h>

#include "core.h"

static void driver_unbinding(struct pci_dev *pdev)
{
	struct gpup2p_peer *peer;

	gpup2p_unbind_begin(pdev);

	list_for_each_entry(peer, &gpup2p_peers, node) {
		if (peer->pdev != pdev) {
			gpup2p_revoke(peer, pdev, GPUP2P_REASON_GPU_GONE);
			continue;
		}
		/*
		 * DMA mappings must be removed while the driver is still bound. However, a driver
		 * that does not know about gpup2p may need DMA to shut its card down, so such a
		 * card is stopped, and its memory unpinned, only after the unbind.
		 */
		mutex_lock(&peer->lock);
		peer->draining = peer->kind != GPUP2P_KIND_VENDOR;
		mutex_unlock(&peer->lock);
		gpup2p_peer_close(peer, GPUP2P_REASON_PEER_GONE);
	}
}

static void driver_unbound(struct pci_dev *pdev)
{
	struct gpup2p_peer *peer = gpup2p_peer_find(pdev);

	if (peer)
		gpup2p_peer_remove(peer);
	gpup2p_unbind_end(pdev);
}

static int bus_event(struct notifier_block *block, unsigned long event, void *dev)
{
	if (event != BUS_NOTIFY_UNBIND_DRIVER && event != BUS_NOTIFY_UNBOUND_DRIVER)
		return NOTIFY_DONE;

	down_write(&gpup2p_gate);
	if (event == BUS_NOTIFY_UNBIND_DRIVER)
		driver_unbinding(to_pci_dev(dev));
	else
		driver_unbound(to_pci_dev(dev));
	up_write(&gpup2p_gate);
	return NOTIFY_OK;
}

/* GPU drivers do not save the contents of pinned buffers, so no pin can survive a suspend. */
static int power_event(struct notifier_block *block, unsigned long event, void *unused)
{
	struct gpup2p_peer *peer;

	down_write(&gpup2p_gate);
	gpup2p_suspending = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
			    event == PM_RESTORE_PREPARE;
	if (gpup2p_suspending) {
		list_for_each_entry(peer, &gpup2p_peers, node)
			gpup2p_revoke(peer, NULL, GPUP2P_REASON_SUSPENDED);
	}
	up_write(&gpup2p_gate);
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
	struct gpup2p_peer *peer, *next_peer;

	/* No device file is open, so only idle peers that are bound to other drivers remain. */
	down_write(&gpup2p_gate);
	list_for_each_entry_safe(peer, next_peer, &gpup2p_peers, node)
		gpup2p_peer_remove(peer);
	up_write(&gpup2p_gate);

	unregister_pm_notifier(&power_notifier);
	bus_unregister_notifier(&pci_bus_type, &bus_notifier);
	gpup2p_gate_exit();
}
