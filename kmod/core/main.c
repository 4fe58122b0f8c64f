// SPDX-License-Identifier: GPL-2.0-only
/* Module initialization and exit. */
#include "core/peer/peer.h"
#include "core/pin/pin.h"
#include "core/uapi/uapi.h"

static int __init gpup2p_init(void)
{
	int ret;

	BUILD_BUG_ON(PAGE_SIZE != GPUP2P_MARKER_SIZE);

	gpup2p_wq = alloc_workqueue("gpup2p", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!gpup2p_wq)
		return -ENOMEM;
	ret = gpup2p_events_init();
	if (ret)
		goto err_queue;
	ret = pci_register_driver(&gpup2p_stub);
	if (ret)
		goto err_events;
	ret = gpup2p_control_init();
	if (ret)
		goto err_stub;
	return 0;

err_stub:
	pci_unregister_driver(&gpup2p_stub);
err_events:
	gpup2p_events_exit();
err_queue:
	destroy_workqueue(gpup2p_wq);
	return ret;
}

static void __exit gpup2p_exit(void)
{
	gpup2p_control_exit();
	pci_unregister_driver(&gpup2p_stub);
	gpup2p_events_exit();
	destroy_workqueue(gpup2p_wq);
}

module_init(gpup2p_init);
module_exit(gpup2p_exit);

MODULE_DESCRIPTION("Pins GPU memory for DMA by another PCI device");
MODULE_LICENSE("GPL");
MODULE_VERSION(GPUP2P_MODULE_VERSION);
MODULE_SOFTDEP("post: gpup2p_ttm");
GPUP2P_IMPORT_NS(DMA_BUF);
