/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A sample of a vendor's driver. main.c, target.c and stream.c hold all that concerns gpup2p;
 * nvme.c stands for the card's DMA engine.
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
 * struct labcard_target - memory that the card may reach
 * @pin: held until labcard_target_put(); NULL for memory that is not gpup2p's
 * @address: the offset in @pin, or else a bus address
 */
struct labcard_target {
	struct gpup2p_pin *pin;
	u64 address;
};

/**
 * struct labcard - the card
 * @ref: held by the driver and by each open file
 * @pdev: the device
 * @misc: its node
 * @disk_size: bytes
 * @wakes: marker writes wake waiters
 * @lock: guards the fields below. It is held from finding a pin until DMA to it has ended or
 *	belongs to @stream, so the stop callback misses none. No user memory is touched under it.
 * @peer: NULL once the card is removed
 * @engine: valid while @peer is
 * @queue: runs @stream
 * @stream: the last one started, or NULL
 * @stops: calls of the stop callback
 * @stop_reason: of the last of them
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
bool labcard_stream_may_use(const struct labcard *card, const struct gpup2p_pin *pin);
void labcard_stream_status(const struct labcard *card, struct labcard_status_arg *status);

/* nvme.c. Each call returns once its DMA has ended; calls may overlap. */
struct labcard_engine *labcard_engine_create(struct pci_dev *pdev, u64 *disk_size);
int labcard_engine_enable(struct labcard_engine *engine);
void labcard_engine_disable(struct labcard_engine *engine);

/**
 * struct labcard_job - a transfer, then a marker write
 * @data: may be NULL
 * @disk_offset: where the data lies on the disk
 * @length: bytes of data
 * @playout: from @data to the disk
 * @markers: each gets @value
 * @marker_count: may be 0
 * @value: see @markers
 * @peer: woken from the interrupt that follows the marker write; may be NULL
 */
struct labcard_job {
	const struct labcard_target *data;
	u64 disk_offset;
	u64 length;
	bool playout;
	const struct labcard_target *markers;
	u32 marker_count;
	u32 value;
	struct gpup2p_peer *peer;
};

int labcard_engine_run(struct labcard_engine *engine, const struct labcard_job *job);
int labcard_engine_fetch(struct labcard_engine *engine, const struct labcard_target *word,
			 u32 *value);
/* Up to LABCARD_BOUNCE_SIZE bytes between the disk and kernel memory. */
int labcard_engine_copy(struct labcard_engine *engine, void *buffer, u64 disk_offset, u32 length,
			bool to_disk);

#endif /* _LABCARD_H */
