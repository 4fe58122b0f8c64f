// SPDX-License-Identifier: GPL-2.0-only
/*
 * gpup2p_gate, and the record of the driver unbinds and the suspend that are in progress.
 * notifiers.c updates that record, and a new pin checks it.
 */
#include <linux/slab.h>

#include "core/peer/peer.h"

DECLARE_RWSEM(gpup2p_gate);
bool gpup2p_suspending;
/* Counts the changes of gpup2p_suspending. */
unsigned int gpup2p_power_events;

/* A device whose driver is being unbound. Its dev.driver is still set. */
struct unbind {
	struct list_head node;
	const struct pci_dev *pdev;
};

static LIST_HEAD(unbinds);

static struct unbind *find_unbind(const struct pci_dev *pdev)
{
	struct unbind *unbind;

	list_for_each_entry(unbind, &unbinds, node) {
		if (unbind->pdev == pdev)
			return unbind;
	}
	return NULL;
}

/*
 * Returns the device's driver, or NULL if it has none or is being unbound. An unbind cannot proceed
 * while the caller holds gpup2p_gate.
 */
const struct pci_driver *gpup2p_driver_of(const struct pci_dev *pdev)
{
	lockdep_assert_held(&gpup2p_gate);
	return find_unbind(pdev) ? NULL : gpup2p_pci_driver(pdev);
}

void gpup2p_unbind_begin(const struct pci_dev *pdev)
{
	struct unbind *unbind = kmalloc(sizeof(*unbind), GFP_KERNEL | __GFP_NOFAIL);

	unbind->pdev = pdev;
	list_add(&unbind->node, &unbinds);
}

void gpup2p_unbind_end(const struct pci_dev *pdev)
{
	struct unbind *unbind = find_unbind(pdev);

	if (unbind)
		list_del(&unbind->node);
	kfree(unbind);
}

/* Call at module exit, once the bus notifier has been unregistered. */
void gpup2p_gate_exit(void)
{
	struct unbind *unbind, *next;

	list_for_each_entry_safe(unbind, next, &unbinds, node)
		kfree(unbind);
}
