// SPDX-License-Identifier: GPL-2.0-only
/* The simulator's switches, in /sys/module/amdgpu/parameters. */
#include <linux/module.h>

#include "sim.h"

struct sim_switches sim_switches = {
	.bar_mb = 1024,
	.export_vram = SIM_NEW_KERNEL,
};

module_param_named(bar_mb, sim_switches.bar_mb, uint, 0644);
MODULE_PARM_DESC(bar_mb, "Size of the VRAM BAR, a power of two; read when the GPU is bound");
module_param_named(max_block_kb, sim_switches.max_block_kb, uint, 0644);
MODULE_PARM_DESC(max_block_kb, "If not 0, VRAM is so fragmented that no block is larger");
module_param_named(export_vram, sim_switches.export_vram, bool, 0644);
MODULE_PARM_DESC(export_vram, "dma_buf_pin() may keep VRAM, as from Linux 6.15; else it takes RAM");
module_param_named(partitioned, sim_switches.partitioned, bool, 0644);
MODULE_PARM_DESC(partitioned, "Say that VRAM is divided between partitions, as an MI300's can be");
module_param_named(integrated_bus, sim_switches.integrated_bus, uint, 0644);
MODULE_PARM_DESC(integrated_bus, "The GPU on this bus is an APU's, whose VRAM lies in no BAR");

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
MODULE_PARM_DESC(misplace, "none; ram: buffers get system RAM; doorbell, beyond: their addresses do");

static bool dkms;

/* The taint is all that tells AMD's DKMS module from the in-tree one. */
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
