// SPDX-License-Identifier: GPL-2.0-only
/* Validates the addresses and handles that an application passes, and looks up their pins. */
#include <linux/capability.h>
#include <linux/io.h>
#include <linux/scatterlist.h>

#include "labcard.h"

static bool within(u64 offset, u64 length, u64 size)
{
	return length && length <= size && offset <= size - length;
}

static u64 pin_size(const struct gpup2p_pin *pin)
{
	struct scatterlist *sg;
	u64 size = 0;
	int i;

	for_each_sgtable_dma_sg(gpup2p_pin_sgt(pin), sg, i)
		size += sg_dma_len(sg);
	return size;
}

int labcard_target_get(struct labcard *card, const struct labcard_target_arg *arg, u64 length,
		       struct labcard_target *target)
{
	struct gpup2p_pin *pin;
	u64 offset = arg->address;

	switch (arg->kind) {
	case LABCARD_TARGET_BUS:
		pin = gpup2p_pin_get_by_address(card->peer, arg->address, length, &offset);
		break;
	case LABCARD_TARGET_HANDLE:
		pin = gpup2p_pin_get(card->peer, arg->handle);
		if (!IS_ERR(pin) && !within(offset, length, pin_size(pin))) {
			gpup2p_pin_put(pin);
			return -ERANGE;
		}
		break;
	case LABCARD_TARGET_RAW:
		/* Lets tests attempt DMA that must be blocked. A real driver must omit this. */
		pin = capable(CAP_SYS_RAWIO) ? NULL : ERR_PTR(-EPERM);
		break;
	default:
		return -EINVAL;
	}
	if (IS_ERR(pin))
		return PTR_ERR(pin);

	target->pin = pin;
	target->address = offset;
	return 0;
}

/* Call this only after DMA to the target has completed. */
void labcard_target_put(struct labcard_target *target)
{
	if (target->pin)
		gpup2p_pin_put(target->pin);
}

/* Maps the window on demand: a permanent mapping would force its memory type on applications. */
void __iomem *labcard_map_window(struct labcard *card, u64 address, u64 length)
{
	struct resource *bar = &card->pdev->resource[LABCARD_WINDOW_BAR];

	if (!within(address - bar->start, length, resource_size(bar)))
		return NULL;
	return ioremap(address, length);
}

bool labcard_on_disk(const struct labcard *card, u64 offset, u64 length)
{
	return IS_ALIGNED(offset, LABCARD_BLOCK) && within(offset, length, card->disk_size);
}
