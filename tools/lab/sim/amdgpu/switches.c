// SPDX-License-Identifier: GPL-2.0-only
/* The simulator's module parameters, in /sys/module/amdgpu/parameters. */
#include <linux/module.h>

#include "sim.h"

struct sim_switches sim_switches = {
	.bar_mb = 1024,
	.export_vram = SIM_NEW_KERNEL,
};

module_param_named(bar_mb, sim_switches.bar_mb, uint, 0644);
MODULE_PARM_DESC(bar_mb, "Size of the VRAM BAR, a power of two; read when the GPU is bound");
module_param_named(max_block_kb, sim_switches.max_block_kb, uint, 0644);
MODULE_PARM_DESC(max_block_kb, "Simulate fragmentation: the largest VRAM block in KiB, or 0");
module_param_named(export_vram, sim_switches.export_vram, bool, 0644);
MODULE_PARM_DESC(export_vram, "Let dma_buf_pin() keep a buffer in VRAM, as Linux 6.15 does");
module_param_named(partitioned, sim_switches.partitioned, bool, 0644);
MODULE_PARM_DESC(partitioned, "Report VRAM as partitioned, as it can be on an MI300");
module_param_named(integrated_bus, sim_switches.integrated_bus, uint, 0644);
MODULE_PARM_DESC(integrated_bus, "Treat the GPU on this bus as an APU, whose VRAM is in no BAR");

bool sim_is_integrated(const struct sim_device *sim)
{
	return to_pci_dev(sim->drm.dev)->bus->number == READ_ONCE(sim_switches.integrated_bus);
}

static const char * const misplace_names[] = { "none", "ram", "doorbell", "beyond" };

static int set_misplace(const char *text, const struct kernel_param *param)
{
	int index = sysfs_match_string(misplace_names, text);

	if (index < 0)
		return index;
	sim_switches.misplace = index;
	return 0;
}

static int get_misplace(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%s\n", misplace_names[sim_switches.misplace]);
}

module_param_call(misplace, set_misplace, get_misplace, NULL, 0644);
MODULE_PARM_DESC(misplace, "Misplace buffers: none, ram, doorbell (BAR) or beyond (all BARs)");

static bool dkms = SIM_OLD_KERNEL;

/* The out-of-tree taint is all that distinguishes AMD's DKMS module from the in-tree one. */
void sim_apply_taint(void)
{
	assign_bit(TAINT_OOT_MODULE, &THIS_MODULE->taints, dkms);
}

static int set_dkms(const char *text, const struct kernel_param *param)
{
	int err = param_set_bool(text, param);

	sim_apply_taint();
	return err;
}

module_param_call(dkms, set_dkms, param_get_bool, &dkms, 0644);
MODULE_PARM_DESC(dkms, "Present the module as out of tree");
