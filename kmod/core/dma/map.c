// SPDX-License-Identifier: GPL-2.0-only
/* Maps verified memory for the card: as one range if an IOMMU translates, or else piece by piece. */
#include <linux/slab.h>

#include "core/dma/dma.h"
#include "core/peer/peer.h"
#include "core/pin/pin.h"

/* VRAM is not cached by the CPU. The attribute also tells DMA debugging that pins may overlap. */
#define MAP_ATTRS DMA_ATTR_SKIP_CPU_SYNC

/* Maps claim.phys as one range, which replaces the contents of pin->bus. */
int gpup2p_map_translated(struct gpup2p_pin *pin)
{
	struct gpup2p_peer *peer = pin->peer;
	int ret;

	pin->span.length = pin->claim.length;
	pin->span.mmio = pin->placement != GPUP2P_PLACEMENT_HOST;
	ret = gpup2p_arena_map(&peer->arena, peer->pdev, &pin->span, &pin->claim.phys);
	if (ret)
		return ret;
	pin->bus.count = 0;
	ret = gpup2p_ranges_add(&pin->bus, pin->span.start, pin->span.length);
	if (ret)
		gpup2p_arena_unmap(&peer->arena, peer->pdev, &pin->span);
	return ret;
}

/* Maps each physical range separately. On failure, the caller must call gpup2p_unmap(). */
static int map_each(struct gpup2p_pin *pin)
{
	const struct gpup2p_ranges *phys = &pin->claim.phys;
	struct device *dev = &pin->claim.peer->dev;

	pin->mapped = kvcalloc(phys->count, sizeof(*pin->mapped), GFP_KERNEL_ACCOUNT);
	if (!pin->mapped)
		return -ENOMEM;
	while (pin->mapped_count < phys->count) {
		const struct gpup2p_segment *range = &phys->at[pin->mapped_count];
		dma_addr_t address = dma_map_resource(dev, range->address, range->length,
						      DMA_BIDIRECTIONAL, MAP_ATTRS);

		if (dma_mapping_error(dev, address))
			return -ENOSPC;
		pin->mapped[pin->mapped_count++] = address;
		if (gpup2p_ranges_add(&pin->bus, address, range->length))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

void gpup2p_unmap(struct gpup2p_pin *pin)
{
	gpup2p_arena_unmap(&pin->peer->arena, pin->peer->pdev, &pin->span);
	while (pin->mapped_count) {
		u32 i = --pin->mapped_count;

		dma_unmap_resource(&pin->claim.peer->dev, pin->mapped[i],
				   pin->claim.phys.at[i].length, DMA_BIDIRECTIONAL, MAP_ATTRS);
		cond_resched();
	}
	kvfree(pin->mapped);
	pin->mapped = NULL;
}

/*
 * Checks untranslated addresses against the card's DMA mask. Call this before mapping them, because
 * the DMA API would WARN.
 */
int gpup2p_check_mask(const struct gpup2p_claim *claim, struct gpup2p_refusal *why)
{
	u64 limit = gpup2p_dma_limit(claim->peer);
	const struct gpup2p_segment *range;

	gpup2p_for_each_range(&claim->phys, range) {
		u64 last = range->address + range->length - 1;

		if (last > limit)
			return gpup2p_refuse_with(why, GPUP2P_REASON_DMA_MASK,
						  range->address > limit ? range->address : last,
						  limit);
	}
	return 0;
}

static bool exporter_mapped_more(const struct gpup2p_claim *claim)
{
	struct scatterlist *sg;
	unsigned int i;
	u64 total = 0;

	if (!claim->sgt)
		return false;
	for_each_sgtable_dma_sg(claim->sgt, sg, i)
		total += sg_dma_len(sg);
	return total > claim->length;
}

static bool is_below(struct pci_dev *pdev, const struct pci_dev *bridge)
{
	while (pdev && pdev != bridge)
		pdev = pci_upstream_bridge(pdev);
	return pdev;
}

/*
 * Returns whether a PCIe switch would route the card's writes straight to the GPU's BAR, instead of
 * redirecting them upstream to the IOMMU.
 */
static bool switch_routes_directly(const struct gpup2p_claim *claim)
{
	struct pci_dev *bridge = claim->peer;

	while ((bridge = pci_upstream_bridge(bridge))) {
		u16 acs = 0;

		if (is_below(claim->gpu, bridge))
			return true;
		if (bridge->acs_cap)
			pci_read_config_word(bridge, bridge->acs_cap + PCI_ACS_CTRL, &acs);
		if (acs & PCI_ACS_RR)
			return false;
	}
	return false;
}

/*
 * Fills in pin->bus for VRAM. @routed is the result of gpup2p_check_placement(). If an IOMMU
 * translates, the exporter's mapping is used only when there is no room for a second one, because
 * its addresses have no guard page and are reused at once.
 */
int gpup2p_map(struct gpup2p_pin *pin, bool routed, struct gpup2p_refusal *why)
{
	struct gpup2p_claim *claim = &pin->claim;
	bool translated = !routed && gpup2p_dma_domain(claim->peer);
	int ret = translated ? 0 : gpup2p_check_mask(claim, why);

	if (ret)
		return ret;
	if (translated)
		ret = gpup2p_map_translated(pin);
	else if (!claim->sgt)
		ret = map_each(pin);
	if (ret && !(ret == -ENOSPC && claim->sgt))
		return gpup2p_refuse_errno(why, ret, GPUP2P_REASON_MAP_FAILED);
	/*
	 * Below a switch without ACS redirection, the card can bypass the IOMMU and reach the GPU's
	 * whole BAR, so the pin is not isolated. P2PDMA's verdict does not apply either: it
	 * considers only the switch, while translated addresses go through the host bridge.
	 */
	if (translated && switch_routes_directly(claim))
		pin->traits &= ~GPUP2P_TRAIT_TRUSTED_PATH;
	else if (translated && !exporter_mapped_more(claim))
		pin->traits |= GPUP2P_TRAIT_CONFINED;
	return 0;
}
