// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guest's root is on 9p, whose virtio driver cannot resume. This excludes the virtio devices
 * from system suspend, so that pm_test and s2idle can run. The module cannot be unloaded.
 */
#include <linux/module.h>
#include <linux/pci.h>

static int keep_awake(struct device *dev, void *unused)
{
	dev_pm_syscore_device(dev, true);
	return device_for_each_child(dev, NULL, keep_awake);
}

static int __init lab_keep_virtio_init(void)
{
	struct pci_dev *pdev = NULL;

	for_each_pci_dev(pdev)
		if (!strcmp(dev_driver_string(&pdev->dev), "virtio-pci"))
			keep_awake(&pdev->dev, NULL);
	return 0;
}
module_init(lab_keep_virtio_init);

MODULE_DESCRIPTION("Keeps the lab's virtio devices out of system suspend");
MODULE_LICENSE("GPL");
