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
module_param_named(vram_mb, sim_switches.vram_mb, uint, 0644);
MODULE_PARM_DESC(vram_mb, "Size of VRAM, or 0 for bar_mb and at least 1024; read likewise");
module_param_named(max_block_kb, sim_switches.max_block_kb, uint, 0644);
MODULE_PARM_DESC(max_block_kb, "If not 0, VRAM is so fragmented that no block is larger");
module_param_named(clear_delay_ms, sim_switches.clear_delay_ms, uint, 0644);
MODULE_PARM_DESC(clear_delay_ms, "If not 0, new VRAM is cleared this late, behind a kernel fence");
module_param_named(export_vram, sim_switches.export_vram, bool, 0644);
MODULE_PARM_DESC(export_vram, "dma_buf_pin() may keep VRAM, as from Linux 6.15; else it takes RAM");
module_param_named(clear_peer2peer, sim_switches.clear_peer2peer, bool, 0644);
MODULE_PARM_DESC(clear_peer2peer, "Clear every attachment's peer2peer");
module_param_named(invalidate_on_pin, sim_switches.invalidate_on_pin, bool, 0644);
MODULE_PARM_DESC(invalidate_on_pin, "dma_buf_pin() invalidates, as if it had moved the buffer");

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

static int set_lose_vram(const char *text, const struct kernel_param *param)
{
	u8 byte;
	int err = kstrtou8(text, 0, &byte);

	if (!err)
		sim_visit_devices(sim_vram_lose, byte);
	return err;
}

module_param_call(lose_vram, set_lose_vram, NULL, NULL, 0200);
MODULE_PARM_DESC(lose_vram, "Fill all VRAM in use with this byte, and tell nobody");

static int set_evict(const char *text, const struct kernel_param *param)
{
	sim_visit_devices(sim_evict, 0);
	return 0;
}

module_param_call(evict, set_evict, NULL, NULL, 0200);
MODULE_PARM_DESC(evict, "Move every buffer that is not pinned to system RAM");
