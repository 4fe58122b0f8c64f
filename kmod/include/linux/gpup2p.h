/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel API of gpup2p, for the driver of a card that performs DMA to GPU memory.
 * docs/drivers.md shows how to use it. <uapi/linux/gpup2p.h> defines the terms.
 */
#ifndef _LINUX_GPUP2P_H
#define _LINUX_GPUP2P_H

#include <linux/types.h>
#include <uapi/linux/gpup2p.h>

struct gpup2p_peer;
struct gpup2p_pin;
struct pci_dev;
struct sg_table;

/**
 * struct gpup2p_peer_ops - callbacks and capabilities of the card's driver
 * @stop: Required. Called when DMA to @pin must stop and nobody has guaranteed that it has, whether
 *	or not the driver holds a reference to the pin. The pin is usually unmapped next. @data is
 *	the pointer given to gpup2p_peer_register(), and @reason says why. The callback must return
 *	only when the card no longer accesses the pin. It may stop all of the card's DMA, and must
 *	then call gpup2p_peer_stopped_all(). It may sleep. Of the rest of this API, it may call only
 *	the gpup2p_pin_ functions and gpup2p_peer_wake(). It must not access user memory, or wait
 *	for a lock under which the driver accesses user memory.
 * @interrupts: Set this if the driver calls gpup2p_peer_wake() after every marker write. Waits then
 *	sleep until they are woken, and poll only every 20 ms.
 */
struct gpup2p_peer_ops {
	void (*stop)(void *data, struct gpup2p_pin *pin, enum gpup2p_reason reason);
	bool interrupts;
};

/**
 * gpup2p_peer_register() - register a card and create its device file
 * @pdev: the card
 * @ops: the driver's callbacks, which must remain valid until gpup2p_peer_unregister()
 * @data: passed to the callbacks
 *
 * Call this from the driver's probe function, after setting the DMA mask. It creates
 * /dev/gpup2p/<PCI address>.
 *
 * Context: Process context. May sleep.
 * Return: The new peer, or an ERR_PTR: -EINVAL if there is no stop callback or the device cannot be
 * a peer, -EBUSY if it is already a peer or is bound to a vfio driver, -ENODEV if it has no driver
 * or is being unbound, -ENOMEM, or an error from creating the device file.
 */
struct gpup2p_peer *gpup2p_peer_register(struct pci_dev *pdev, const struct gpup2p_peer_ops *ops,
					 void *data);

/**
 * gpup2p_peer_unregister() - unregister a card and remove its device file
 * @peer: the peer, which must not be used afterwards
 *
 * Call this from the driver's remove function, after its last call to gpup2p_peer_wake(). Any
 * remaining pins are revoked, so the stop callback may be called.
 *
 * Context: Process context. May sleep. Do not hold a lock that the stop callback takes.
 */
void gpup2p_peer_unregister(struct gpup2p_peer *peer);

/**
 * gpup2p_peer_add_window() - allow user space to map part of one of the card's BARs
 * @peer: the peer
 * @bar: the number of a memory BAR, 0 to 5
 * @offset: page-aligned offset of the range in the BAR
 * @length: length of the range in bytes, a non-zero multiple of the page size
 *
 * Anyone who can open the card's device file can map the range, so it must not contain any register
 * that can start DMA.
 *
 * Context: Process context. May sleep.
 * Return: 0 on success, -EINVAL if the range is not valid, or -ENOSPC if the card already has
 * %GPUP2P_MAX_WINDOWS windows.
 */
int gpup2p_peer_add_window(struct gpup2p_peer *peer, unsigned int bar, u64 offset, u64 length);

/**
 * gpup2p_peer_wake() - make all waits on the card's markers check them again
 * @peer: the peer
 *
 * Call this after the card has written a marker, typically from the interrupt handler.
 *
 * Context: Any context.
 */
void gpup2p_peer_wake(struct gpup2p_peer *peer);

/**
 * gpup2p_peer_stopped_all() - report that the stop callback has stopped other transfers too
 * @peer: the peer
 *
 * When the callback returns, all of the card's pins are revoked with %GPUP2P_REASON_PEER_STOPPED,
 * so that no program goes on waiting for a stream that has ended. New pins can be created at once.
 * A callback that disables the card's bus mastering does not need to call this.
 *
 * Context: Only from the stop callback.
 */
void gpup2p_peer_stopped_all(struct gpup2p_peer *peer);

/**
 * gpup2p_pin_get() - look up a pin by its handle and take a reference to it
 * @peer: the peer
 * @handle: the handle that the ioctl returned to user space
 *
 * Only pins of the calling user are found, unless the caller has CAP_SYS_ADMIN. Windows are never
 * found. Keep the reference for as long as the card may access the memory: the pin then stays
 * mapped even if its owner releases it. A revoked pin is unmapped despite the reference, after the
 * stop callback has returned.
 *
 * Context: Process context.
 * Return: The pin, or an ERR_PTR: -ENOENT if there is no such pin, or -ENODEV if it was revoked.
 */
struct gpup2p_pin *gpup2p_pin_get(struct gpup2p_peer *peer, u32 handle);

/**
 * gpup2p_pin_get_by_address() - look up a pin by bus address and take a reference to it
 * @peer: the peer
 * @address: bus address of the first byte of a range
 * @length: length of the range in bytes. The whole range must be in one segment of the pin.
 * @offset: if not NULL, receives the offset of @address from the start of the pin
 *
 * Use this to validate an address from user space. The rules of gpup2p_pin_get() apply.
 *
 * Context: Process context.
 * Return: The pin, or an ERR_PTR: -EINVAL if @length is 0, -ENOENT if no pin contains the range, or
 * -ENODEV if only a revoked pin contains it.
 */
struct gpup2p_pin *gpup2p_pin_get_by_address(struct gpup2p_peer *peer, dma_addr_t address,
					     u64 length, u64 *offset);

/**
 * gpup2p_pin_put() - drop a reference to a pin
 * @pin: a pin from gpup2p_pin_get() or gpup2p_pin_get_by_address()
 *
 * The caller guarantees that the DMA for which it took the reference has stopped.
 *
 * Context: Any context.
 */
void gpup2p_pin_put(struct gpup2p_pin *pin);

/**
 * gpup2p_pin_sgt() - get the bus addresses of a pin
 * @pin: a pin to which the caller holds a reference
 *
 * The table is already mapped for the card; iterate over it with for_each_sgtable_dma_sg(). Its
 * entries have no struct page, and none is longer than dma_get_max_seg_size().
 *
 * Context: Any context.
 * Return: The table, which is valid until gpup2p_pin_put().
 */
const struct sg_table *gpup2p_pin_sgt(const struct gpup2p_pin *pin);

/**
 * gpup2p_pin_read_credit() - read a ring's index from host memory
 * @pin: a pin of host memory to which the caller holds a reference
 * @offset: offset of the index in the pin, a multiple of 4
 * @credit: receives the index
 *
 * This is for a driver that queues each frame's descriptors itself. The read precedes the caller's
 * later accesses to memory and to the card.
 *
 * Context: Any context.
 * Return: 0 on success, -EINVAL if the pin is not host memory or @offset is not valid, or -ENODEV if
 * the pin was revoked.
 */
int gpup2p_pin_read_credit(struct gpup2p_pin *pin, u64 offset, u32 *credit);

/**
 * gpup2p_pin_write_marker() - set a marker from the CPU, and wake the waits on it
 * @pin: a marker's pin to which the caller holds a reference
 * @value: the new value of the counter
 *
 * This is for a card that writes no marker. The CPU's write takes another path than the card's
 * data, so call this only after the card has read back from the GPU behind its last write.
 *
 * Context: Any context, until gpup2p_peer_unregister().
 * Return: 0 on success, -EINVAL if the pin is not a marker, or -ENODEV if it was revoked.
 */
int gpup2p_pin_write_marker(struct gpup2p_pin *pin, u32 value);

#endif /* _LINUX_GPUP2P_H */
