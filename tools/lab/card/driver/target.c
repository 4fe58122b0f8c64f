// SPDX-License-Identifier: GPL-2.0-only
/* Turns what an application names into memory that the card may reach. */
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
		/* For tests of what a card must not be able to reach. A product leaves this out. */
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

/* Only once the card is done with it. */
void labcard_target_put(struct labcard_target *target)
{
	if (target->pin)
		gpup2p_pin_put(target->pin);
}

/* A lasting mapping would fix the window's caching for applications too, so this one is brief. */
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
