/* SPDX-License-Identifier: GPL-2.0-only */
/* What a card's driver calls. docs/kernel-api.md shows how the calls fit together. */
#ifndef _LINUX_GPUP2P_H
#define _LINUX_GPUP2P_H

#include <linux/types.h>
#include <uapi/linux/gpup2p.h>

struct gpup2p_peer;
struct gpup2p_pin;
struct pci_dev;
struct sg_table;

/**
 * struct gpup2p_peer_ops - how gpup2p reaches the card's driver
 * @stop: @pin is about to be unmapped, whoever holds it, and nobody vouches that the card is done
 *	with it. Return once the card no longer touches it; stopping all DMA is always right. May
 *	sleep, get and put pins, and wake; must call nothing else here. Must not touch user memory,
 *	nor wait for a lock under which the driver touches user memory.
 * @interrupts: the driver calls gpup2p_peer_wake() after every marker write, so waits need not poll
 */
struct gpup2p_peer_ops {
	void (*stop)(void *data, struct gpup2p_pin *pin, enum gpup2p_reason reason);
	bool interrupts;
};

/*
 * Call from probe, after setting the DMA mask. Creates the card's node, or returns an ERR_PTR.
 * @ops must outlive the peer; @data is handed to it.
 */
struct gpup2p_peer *gpup2p_peer_register(struct pci_dev *pdev, const struct gpup2p_peer_ops *ops,
					 void *data);

/* Call from remove, after the last gpup2p_peer_wake(). Stops and revokes any pin that is left. */
void gpup2p_peer_unregister(struct gpup2p_peer *peer);

/* Lets users map whole pages of a BAR. They must hold no register that can start DMA. */
int gpup2p_peer_add_window(struct gpup2p_peer *peer, unsigned int bar, u64 offset, u64 length);

/* Has waiters look at their markers again. Any context. */
void gpup2p_peer_wake(struct gpup2p_peer *peer);

/*
 * Find a live pin of the calling user (of anyone, for CAP_SYS_ADMIN) and hold it, or return an
 * ERR_PTR. A held pin stays mapped after its owner releases it; only ops->stop ends that. Process
 * context. By address, all of the range must lie in one segment, and @offset, if not NULL, gets
 * the range's place in the pin.
 */
struct gpup2p_pin *gpup2p_pin_get(struct gpup2p_peer *peer, u32 handle);
struct gpup2p_pin *gpup2p_pin_get_by_address(struct gpup2p_peer *peer, dma_addr_t address,
					     u64 length, u64 *offset);

/* Ends a hold, and vouches that the card is done with the pin. Any context. */
void gpup2p_pin_put(struct gpup2p_pin *pin);

/*
 * The pin's bus addresses, mapped for the card; walk them with for_each_sgtable_dma_sg(). Entries
 * have no pages, and respect dma_get_max_seg_size(). The table is valid until the put.
 */
const struct sg_table *gpup2p_pin_sgt(const struct gpup2p_pin *pin);

#endif /* _LINUX_GPUP2P_H */
