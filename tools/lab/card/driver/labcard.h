/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A sample driver for a capture card. main.c, target.c and stream.c show how to use gpup2p, and
 * nvme.c implements the card's DMA engine.
 */
#ifndef _LABCARD_H
#define _LABCARD_H

#include <linux/completion.h>
#include <linux/gpup2p.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "labcard_ioctl.h"

#define LABCARD_WINDOW_BAR 2
#define LABCARD_BOUNCE_SIZE SZ_64K

struct labcard_engine;
struct labcard_stream;

/**
 * struct labcard_target - memory that the card may access
 * @pin: referenced until labcard_target_put(); NULL for memory that gpup2p does not manage
 * @address: the offset in @pin, or a bus address if @pin is NULL
 */
struct labcard_target {
	struct gpup2p_pin *pin;
	u64 address;
};

/**
 * struct labcard - the card
 * @ref: held by the driver and by each open file
 * @pdev: the PCI device
 * @misc: the device file, /dev/labcard
 * @disk_size: size of the card's disk in bytes
 * @wakes: whether the driver calls gpup2p_peer_wake() after each marker write
 * @lock: protects the members below. It is held from the lookup of a pin until DMA to the pin has
 *	completed or has been handed to @stream, so that the stop callback cannot miss a transfer.
 *	User memory is never accessed under it.
 * @peer: the gpup2p peer, or NULL once the card is removed
 * @engine: the DMA engine; valid while @peer is set
 * @queue: the workqueue that runs @stream
 * @stream: the most recently started stream, or NULL
 * @stops: number of calls to the stop callback
 * @stop_reason: the reason passed to the most recent call
 */
struct labcard {
	struct kref ref;
	struct pci_dev *pdev;
	struct miscdevice misc;
	u64 disk_size;
	bool wakes;

	struct mutex lock; /* see above */
	struct gpup2p_peer *peer;
	struct labcard_engine *engine;
	struct workqueue_struct *queue;
	struct labcard_stream *stream;
	u32 stops;
	enum gpup2p_reason stop_reason;
};

/* main.c */
void labcard_put(struct labcard *card);
int labcard_lock(struct labcard *card);

/* file.c */
extern const struct file_operations labcard_fops;

/* target.c; under card->lock */
int labcard_target_get(struct labcard *card, const struct labcard_target_arg *arg, u64 length,
		       struct labcard_target *target);
void labcard_target_put(struct labcard_target *target);
void __iomem *labcard_map_window(struct labcard *card, u64 address, u64 length);
bool labcard_on_disk(const struct labcard *card, u64 offset, u64 length);

/* stream.c; under card->lock */
int labcard_stream_start(struct labcard *card, const struct labcard_stream_arg *arg,
			 const struct labcard_target_arg *slots);
void labcard_stream_stop(struct labcard *card);
void labcard_stream_free(struct labcard *card);
bool labcard_stream_uses(const struct labcard *card, const struct gpup2p_pin *pin);
bool labcard_stream_is_unchecked(const struct labcard *card);
void labcard_stream_status(const struct labcard *card, struct labcard_status_arg *status);

/* nvme.c. Each function returns when its DMA has completed. They may be called concurrently. */
struct labcard_engine *labcard_engine_create(struct pci_dev *pdev, u64 *disk_size);
int labcard_engine_enable(struct labcard_engine *engine);
void labcard_engine_disable(struct labcard_engine *engine);

/**
 * struct labcard_job - a data transfer followed by a marker write
 * @data: the memory to transfer to or from, or NULL for no transfer
 * @disk_offset: offset of the data on the disk
 * @length: length of the data in bytes
 * @playout: transfer from @data to the disk, instead of from the disk to @data
 * @marker: the marker to write, or NULL
 * @value: the value to write to it
 * @peer: the peer to wake from the interrupt that follows the marker write, or NULL
 */
struct labcard_job {
	const struct labcard_target *data;
	u64 disk_offset;
	u64 length;
	bool playout;
	const struct labcard_target *marker;
	u32 value;
	struct gpup2p_peer *peer;
};

int labcard_engine_run(struct labcard_engine *engine, const struct labcard_job *job);
int labcard_engine_fetch(struct labcard_engine *engine, const struct labcard_target *word,
			 u32 *value);
/* Copies up to LABCARD_BOUNCE_SIZE bytes between the disk and kernel memory. */
int labcard_engine_copy(struct labcard_engine *engine, void *buffer, u64 disk_offset, u32 length,
			bool to_disk);

#endif /* _LABCARD_H */
