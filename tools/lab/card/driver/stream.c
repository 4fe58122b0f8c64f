// SPDX-License-Identifier: GPL-2.0-only
/*
 * Streams frames through a ring of slots, using the protocol in docs/card.md. Like an FPGA's DMA
 * engine, a stream keeps running after the file that started it is closed, until it has transferred
 * its last frame or is stopped.
 */
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/slab.h>
#include <linux/wait.h>

#include "labcard.h"

enum { CREDIT, MARKER, FIRST_SLOT };

struct labcard_stream {
	struct work_struct work;
	struct labcard *card;
	struct labcard_stream_arg arg;
	void __iomem *credit_register;
	wait_queue_head_t stop_wait;
	bool stop;
	bool running;
	int error;
	u64 frames;
	u64 stalls;
	bool unchecked;
	struct labcard_target targets[];
};

static void put_targets(struct labcard_stream *stream)
{
	u32 i;

	for (i = 0; i < FIRST_SLOT + stream->arg.slot_count; i++)
		labcard_target_put(&stream->targets[i]);
	if (stream->credit_register)
		iounmap(stream->credit_register);
}

static int get_targets(struct labcard_stream *stream, const struct labcard_target_arg *slots)
{
	const struct labcard_stream_arg *arg = &stream->arg;
	struct labcard_target *targets = stream->targets;
	struct labcard *card = stream->card;
	int err = 0;
	u32 i;

	for (i = 0; !err && i < arg->slot_count; i++) {
		err = labcard_target_get(card, &slots[i], arg->frame_size, &targets[FIRST_SLOT + i]);
		stream->unchecked |= slots[i].kind == LABCARD_TARGET_RAW;
	}
	if (!err && arg->marker.kind) {
		err = labcard_target_get(card, &arg->marker, LABCARD_BLOCK, &targets[MARKER]);
		stream->unchecked |= arg->marker.kind == LABCARD_TARGET_RAW;
	}
	if (err || arg->credit.kind == LABCARD_TARGET_NONE)
		return err;

	if (!IS_ALIGNED(arg->credit.address, sizeof(u32)))
		return -EINVAL;
	if (arg->credit.kind != LABCARD_TARGET_WINDOW)
		return labcard_target_get(card, &arg->credit, sizeof(u32), &targets[CREDIT]);
	stream->credit_register = labcard_map_window(card, arg->credit.address, sizeof(u32));
	return stream->credit_register ? 0 : -ERANGE;
}

/* @count is the marker's value before the frame. */
static bool has_credit(const struct labcard_stream_arg *arg, u32 count, u32 credit)
{
	if (arg->credit.kind == LABCARD_TARGET_NONE)
		return true;
	return (arg->flags & LABCARD_PLAYOUT ? credit - count - 1 : count - credit) < arg->slot_count;
}

static int read_credit(struct labcard_stream *stream, u32 *credit)
{
	const struct labcard_target *word = &stream->targets[CREDIT];

	if (stream->credit_register) {
		*credit = readl(stream->credit_register);
		return 0;
	}
	if (stream->arg.flags & LABCARD_BY_DRIVER && word->pin)
		return gpup2p_pin_read_credit(word->pin, word->address, credit);
	return labcard_engine_fetch(stream->card->engine, word, credit);
}

static int move_frame(struct labcard_stream *stream, u64 frame)
{
	const struct labcard_stream_arg *arg = &stream->arg;
	u64 position = frame % DIV_ROUND_UP(arg->disk_length, arg->frame_size) * arg->frame_size;
	struct labcard *card = stream->card;
	struct labcard_job job = {
		.data = &stream->targets[FIRST_SLOT + frame % arg->slot_count],
		.disk_offset = arg->disk_offset + position,
		.length = min(arg->frame_size, arg->disk_length - position),
		.playout = arg->flags & LABCARD_PLAYOUT,
		.marker = arg->marker.kind ? &stream->targets[MARKER] : NULL,
		.value = arg->start + frame + 1,
		.peer = card->wakes ? card->peer : NULL,
	};
	struct gpup2p_pin *marker = stream->targets[MARKER].pin;
	u32 unused;

	if (!(arg->flags & LABCARD_BY_DRIVER) || !marker)
		return labcard_engine_run(card->engine, &job);

	/* The card's read cannot pass its writes, so the data has arrived once that completes. */
	job.marker = NULL;
	return labcard_engine_run(card->engine, &job) ?:
	       labcard_engine_fetch(card->engine, job.data, &unused) ?:
	       gpup2p_pin_write_marker(marker, job.value);
}

static void run_stream(struct work_struct *work)
{
	struct labcard_stream *stream = container_of(work, struct labcard_stream, work);
	const struct labcard_stream_arg *arg = &stream->arg;
	u32 credit = arg->start;
	u64 frame = 0;
	int err = 0;

	while (!err && !READ_ONCE(stream->stop) && (!arg->frames || frame < arg->frames)) {
		if (!has_credit(arg, arg->start + frame, credit)) {
			err = read_credit(stream, &credit);
			if (!has_credit(arg, arg->start + frame, credit)) {
				WRITE_ONCE(stream->stalls, stream->stalls + 1);
				usleep_range(200, 400);
			}
			continue;
		}
		err = move_frame(stream, frame);
		if (!err)
			WRITE_ONCE(stream->frames, ++frame);
		if (arg->interval_us)
			wait_event_hrtimeout(stream->stop_wait, READ_ONCE(stream->stop),
					     (u64)arg->interval_us * NSEC_PER_USEC);
	}

	put_targets(stream);
	stream->error = err;
	/* A reader that sees running == false also sees the error, and that the pins were put. */
	smp_store_release(&stream->running, false);
}

static bool is_running(const struct labcard_stream *stream)
{
	/* Pairs with the release in run_stream(). */
	return stream && smp_load_acquire(&stream->running);
}

int labcard_stream_start(struct labcard *card, const struct labcard_stream_arg *arg,
			 const struct labcard_target_arg *slots)
{
	struct labcard_stream *stream;
	int err;

	if (is_running(card->stream))
		return -EBUSY;
	if (arg->flags & ~(LABCARD_PLAYOUT | LABCARD_BY_DRIVER) || !arg->frame_size ||
	    arg->frame_size > BIT_ULL(40) || !IS_ALIGNED(arg->frame_size, LABCARD_BLOCK))
		return -EINVAL;
	if (!labcard_on_disk(card, arg->disk_offset, arg->disk_length))
		return -ENXIO;

	stream = kzalloc(struct_size(stream, targets, FIRST_SLOT + arg->slot_count), GFP_KERNEL);
	if (!stream)
		return -ENOMEM;
	stream->card = card;
	stream->arg = *arg;
	err = get_targets(stream, slots);
	if (err) {
		put_targets(stream);
		kfree(stream);
		return err;
	}

	labcard_stream_free(card);
	card->stream = stream;
	stream->running = true;
	init_waitqueue_head(&stream->stop_wait);
	INIT_WORK(&stream->work, run_stream);
	/* From here on, the work item is responsible for putting the targets. */
	queue_work(card->queue, &stream->work);
	return 0;
}

void labcard_stream_stop(struct labcard *card)
{
	struct labcard_stream *stream = card->stream;

	if (!stream)
		return;
	WRITE_ONCE(stream->stop, true);
	wake_up(&stream->stop_wait);
	flush_work(&stream->work);
}

void labcard_stream_free(struct labcard *card)
{
	labcard_stream_stop(card);
	kfree(card->stream);
	card->stream = NULL;
}

bool labcard_stream_uses(const struct labcard *card, const struct gpup2p_pin *pin)
{
	const struct labcard_stream *stream = card->stream;
	u32 i;

	if (!is_running(stream))
		return false;
	for (i = 0; i < FIRST_SLOT + stream->arg.slot_count; i++)
		if (stream->targets[i].pin == pin)
			return true;
	return false;
}

/* Returns whether a stream is running with raw addresses, whose pins the driver does not know. */
bool labcard_stream_is_unchecked(const struct labcard *card)
{
	return is_running(card->stream) && card->stream->unchecked;
}

void labcard_stream_status(const struct labcard *card, struct labcard_status_arg *status)
{
	const struct labcard_stream *stream = card->stream;

	if (!stream)
		return;
	status->running = is_running(stream);
	status->error = status->running ? 0 : -stream->error;
	status->frames = READ_ONCE(stream->frames);
	status->stalls = READ_ONCE(stream->stalls);
}
