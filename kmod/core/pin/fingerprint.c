// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds out whether a kept pin has been written to. Each read of VRAM is a round trip over PCIe, so
 * only a few words are read. They include the first, which is a marker's counter.
 */
#include <linux/io.h>
#include <linux/jhash.h>
#include <linux/pm_runtime.h>

#include "core/pin/pin.h"

#define SAMPLES 32

struct samples {
	u64 words[SAMPLES];
	u64 canary;
};

static bool is_marker(const struct gpup2p_pin *pin)
{
	return pin->traits & GPUP2P_TRAIT_MARKER;
}

/* Spreads the samples evenly, from the pin's first word to its last. */
static u64 offset_of(const struct gpup2p_pin *pin, u32 sample)
{
	u64 length = is_marker(pin) ? GPUP2P_CANARY_OFFSET : pin->length;

	return ALIGN_DOWN(pin->page_offset + div_u64((length - 1) * sample, SAMPLES - 1),
			  sizeof(u64));
}

static u64 read_page(const struct gpup2p_pin *pin, u64 offset)
{
	u64 *word = page_address(pin->pages[offset >> PAGE_SHIFT]) + offset_in_page(offset);

	return READ_ONCE(*word);
}

static bool read_host(const struct gpup2p_pin *pin, struct samples *samples)
{
	u32 i;

	for (i = 0; i < SAMPLES; i++)
		samples->words[i] = read_page(pin, offset_of(pin, i));
	return true;
}

static bool read_vram(const struct gpup2p_pin *pin, struct samples *samples)
{
	const struct gpup2p_segment *range = pin->claim.phys.at;
	u64 start = 0;
	u32 i = 0;

	if (READ_ONCE(gpup2p_suspending) || !pci_device_is_present(pin->claim.gpu))
		return false;
	while (i < SAMPLES) {
		void __iomem *base;

		for (; offset_of(pin, i) >= start + range->length; range++)
			start += range->length;
		base = ioremap_wc(range->address, range->length);
		if (!base)
			return false;
		for (; i < SAMPLES && offset_of(pin, i) < start + range->length; i++)
			samples->words[i] = readq(base + offset_of(pin, i) - start);
		if (is_marker(pin))
			samples->canary = readq(base + GPUP2P_CANARY_OFFSET);
		iounmap(base);
	}
	return true;
}

/* Returns a number that grows whenever the GPU or the system has slept, which can erase VRAM. */
static u64 sleeps_of(struct pci_dev *gpu)
{
	return gpu ? gpup2p_suspended_time(&gpu->dev) + READ_ONCE(gpup2p_power_events) : 0;
}

/* Renews the pin's fingerprint, and compares it with the previous one. May sleep. */
enum gpup2p_change gpup2p_fingerprint_renew(struct gpup2p_pin *pin)
{
	struct gpup2p_fingerprint old = pin->fingerprint, *new = &pin->fingerprint;
	struct pci_dev *gpu = pin->claim.gpu;
	struct samples samples = { .canary = pin->canary };
	bool readable;
	u64 sleeps;

	if (!pin->exclusive)
		return GPUP2P_UNCHANGED;
	if (gpu)
		pm_runtime_get_sync(&gpu->dev);
	readable = gpu ? read_vram(pin, &samples) : read_host(pin, &samples);
	sleeps = sleeps_of(gpu);
	if (gpu)
		gpup2p_gpu_allow_sleep(gpu);
	if (!readable)
		return GPUP2P_UNCHANGED;

	*new = (struct gpup2p_fingerprint){
		.valid = true,
		.used = memchr_inv(samples.words, 0, sizeof(samples.words)),
		.canary_lost = samples.canary != pin->canary,
		.hash = jhash(samples.words, sizeof(samples.words), 0),
		.sleeps = sleeps,
	};
	if (!old.valid || new->sleeps != old.sleeps || new->canary_lost != old.canary_lost)
		return GPUP2P_LOST;
	if (new->hash == old.hash)
		return GPUP2P_UNCHANGED;
	/* Without a canary, this is all that shows a reset of the GPU. */
	return gpu && !is_marker(pin) && !new->used ? GPUP2P_LOST : GPUP2P_WRITTEN;
}
