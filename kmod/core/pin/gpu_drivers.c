// SPDX-License-Identifier: GPL-2.0-only
/* What gpup2p knows about particular GPU drivers. To support another driver, add a row. */
#include "core/pin/pin.h"

static const struct gpup2p_gpu_driver gpu_drivers[] = {
	{
		.name = "amdgpu",
		.built_in = IS_BUILTIN(CONFIG_DRM_AMDGPU),
		.vram_bar = 0,
		.embeds_ttm = true,
		.has_amd_rdma = true,
		.pin_may_move = true,
	}, {
		.name = "qxl",
		.built_in = IS_BUILTIN(CONFIG_DRM_QXL),
		.vram_bar = 0,
		.embeds_ttm = true,
	},
};

const struct gpup2p_gpu_driver *gpup2p_gpu_driver_find(const char *name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(gpu_drivers); i++) {
		if (!strcmp(gpu_drivers[i].name, name))
			return &gpu_drivers[i];
	}
	return NULL;
}
EXPORT_SYMBOL_GPUP2P(gpup2p_gpu_driver_find);

/*
 * Returns whether dma_buf_pin() may move a buffer that module @exporter exports to system RAM.
 * @exporter is NULL for a built-in exporter, which could then be any of the built-in drivers.
 */
bool gpup2p_exporter_may_move(const struct module *exporter)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(gpu_drivers); i++) {
		const struct gpup2p_gpu_driver *known = &gpu_drivers[i];

		if (known->pin_may_move &&
		    (exporter ? !strcmp(exporter->name, known->name) : known->built_in))
			return true;
	}
	return false;
}
