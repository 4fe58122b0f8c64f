// SPDX-License-Identifier: GPL-2.0-only
/* Binds to an ivshmem whose driver_override is "amdgpu", and makes it look like a Radeon. */
#include <linux/io.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>

#include <drm/drm_managed.h>

#include "sim.h"

#define IVSHMEM_MEMORY_BAR 2
#define VEGA_20 0x66a1

static void replace_bars(struct pci_dev *pdev, const struct resource *bars)
{
	int i;

	for (i = 0; i <= SIM_DOORBELL_BAR; i++)
		if (pdev->resource[i].parent)
			release_resource(&pdev->resource[i]);
	for (i = 0; i <= SIM_DOORBELL_BAR; i++) {
		pdev->resource[i].start = bars[i].start;
		pdev->resource[i].end = bars[i].end;
		pdev->resource[i].flags = bars[i].flags;
		if (bars[i].flags)
			WARN_ON(pci_claim_resource(pdev, i));
	}
}

static void end_disguise(void *data)
{
	struct sim_device *sim = data;
	struct pci_dev *pdev = to_pci_dev(sim->drm.dev);

	replace_bars(pdev, sim->ivshmem);
	pci_read_config_word(pdev, PCI_VENDOR_ID, &pdev->vendor);
	pci_read_config_word(pdev, PCI_DEVICE_ID, &pdev->device);
	pdev->class = PCI_CLASS_MEMORY_RAM << 8;
}

/*
 * ivshmem's memory contains the VRAM BAR, then the doorbell BAR, and then the VRAM that is not
 * CPU-visible. As on a real GPU, an address computed for the start of invisible VRAM therefore
 * falls in the doorbell BAR.
 */
static int disguise(struct sim_device *sim, struct pci_dev *pdev)
{
	struct resource memory = pdev->resource[IVSHMEM_MEMORY_BAR];
	struct resource bars[SIM_DOORBELL_BAR + 1] = {};
	struct device *dev = &pdev->dev;
	int err;

	sim->aperture = memory.start;
	sim->visible_size = (u64)sim_switches.bar_mb * SZ_1M;
	sim->vram_size = max_t(u64, sim->visible_size, SZ_1G);
	if (!is_power_of_2(sim->visible_size) ||
	    sim->vram_size + SIM_DOORBELL_SIZE > resource_size(&memory))
		return dev_err_probe(dev, -EINVAL, "bar_mb does not fit %pR\n", &memory);

	bars[SIM_VRAM_BAR].start = sim->aperture;
	bars[SIM_VRAM_BAR].end = sim->aperture + sim->visible_size - 1;
	bars[SIM_VRAM_BAR].flags = memory.flags;
	bars[SIM_DOORBELL_BAR].start = sim->aperture + sim->visible_size;
	bars[SIM_DOORBELL_BAR].end = bars[SIM_DOORBELL_BAR].start + SIM_DOORBELL_SIZE - 1;
	bars[SIM_DOORBELL_BAR].flags = memory.flags;
	memcpy(sim->ivshmem, pdev->resource, sizeof(sim->ivshmem));
	replace_bars(pdev, bars);
	pdev->vendor = PCI_VENDOR_ID_ATI;
	pdev->device = VEGA_20;
	pdev->class = PCI_CLASS_DISPLAY_OTHER << 8;

	err = devm_add_action_or_reset(dev, end_disguise, sim) ?:
	      devm_arch_io_reserve_memtype_wc(dev, sim->aperture, sim->visible_size);
	if (err)
		return err;
	sim->visible = devm_ioremap_wc(dev, sim->aperture, sim->visible_size);
	sim->invisible = devm_ioremap_wc(dev, bars[SIM_DOORBELL_BAR].end + 1,
					 max_t(u64, sim->vram_size - sim->visible_size, PAGE_SIZE));
	return sim->visible && sim->invisible ? 0 : -ENOMEM;
}

static int sim_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct sim_device *sim;
	int err;

	sim = devm_drm_dev_alloc(&pdev->dev, &sim_drm_driver, struct sim_device, drm);
	if (IS_ERR(sim))
		return PTR_ERR(sim);
	pci_set_drvdata(pdev, &sim->drm);

	pci_set_master(pdev);
	err = pcim_enable_device(pdev) ?: disguise(sim, pdev) ?: sim_memory_init(sim) ?:
	      drm_dev_register(&sim->drm, 0);
	/* Allow runtime suspend when idle, once power/control is set to "auto". */
	if (!err)
		pm_runtime_put_noidle(&pdev->dev);
	return err;
}

static void sim_remove(struct pci_dev *pdev)
{
	struct sim_device *sim = to_sim(pci_get_drvdata(pdev));

	pm_runtime_get_noresume(&pdev->dev);
	drm_dev_unplug(&sim->drm);
}

static int change_power(struct device *dev)
{
	return 0;
}

static const struct dev_pm_ops sim_pm_ops = { RUNTIME_PM_OPS(change_power, change_power, NULL) };

static ssize_t mem_info_vram_total_show(struct device *dev, struct device_attribute *attr,
					char *text)
{
	return sysfs_emit(text, "%llu\n", to_sim(dev_get_drvdata(dev))->vram_size);
}
static DEVICE_ATTR_RO(mem_info_vram_total);

static ssize_t current_memory_partition_show(struct device *dev, struct device_attribute *attr,
					     char *text)
{
	return sysfs_emit(text, "NPS%d\n", sim_switches.partitioned ? 4 : 1);
}
static DEVICE_ATTR_RO(current_memory_partition);

static struct attribute *sim_attrs[] = {
	&dev_attr_mem_info_vram_total.attr,
	&dev_attr_current_memory_partition.attr,
	NULL
};
ATTRIBUTE_GROUPS(sim);

static const struct pci_device_id no_ids[] = { {} };

static struct pci_driver sim_pci_driver = {
	.name = "amdgpu",
	.id_table = no_ids,
	.probe = sim_probe,
	.remove = sim_remove,
#if SIM_OLD_KERNEL
	.driver.dev_groups = sim_groups,
#else
	.dev_groups = sim_groups,
#endif
	.driver.pm = pm_ptr(&sim_pm_ops),
};

static int __init sim_init(void)
{
	sim_apply_taint();
	return pci_register_driver(&sim_pci_driver);
}
module_init(sim_init);

static void __exit sim_exit(void)
{
	pci_unregister_driver(&sim_pci_driver);
}
module_exit(sim_exit);

MODULE_DESCRIPTION("Simulated amdgpu, for gpup2p's tests");
MODULE_LICENSE("GPL");
#if SIM_NEW_KERNEL
MODULE_IMPORT_NS("DMA_BUF");
#else
MODULE_IMPORT_NS(DMA_BUF);
#endif
