/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/labcard. The card has a disk in place of a sensor, which read() and write()
 * access without using gpup2p. Every offset on the disk must be a multiple of LABCARD_BLOCK.
 */
#ifndef _LABCARD_IOCTL_H
#define _LABCARD_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define LABCARD_BLOCK 512
#define LABCARD_MAX_SLOTS 1024

enum labcard_target_kind {
	LABCARD_TARGET_NONE,
	LABCARD_TARGET_BUS,	/* a bus address in one of the caller's pins */
	LABCARD_TARGET_HANDLE,	/* an offset in the pin that the handle names */
	LABCARD_TARGET_RAW,	/* any bus address, unchecked; needs CAP_SYS_RAWIO */
	LABCARD_TARGET_WINDOW,	/* an address in the card's window; for credits only */
};

struct labcard_target_arg {
	__u32 kind;
	__u32 handle;
	__aligned_u64 address;
};

/* Transfer from memory to the disk. A partial last block is padded with zeros. */
#define LABCARD_PLAYOUT (1U << 0)
/* For a stream: the driver reads the credit and writes the marker, and the card moves only data. */
#define LABCARD_BY_DRIVER (1U << 1)

struct labcard_transfer_arg {
	struct labcard_target_arg target;
	__aligned_u64 disk_offset;
	__aligned_u64 length;
	__u32 flags;
	__u32 reserved;
};

/* Writes LABCARD_BLOCK bytes: the value, then zeros. */
struct labcard_signal_arg {
	struct labcard_target_arg marker;
	__u32 value;
	__u32 reserved;
};

/* tools/lab/card/labcard.hpp describes the fields. */
struct labcard_stream_arg {
	__aligned_u64 slots;
	struct labcard_target_arg marker;
	struct labcard_target_arg credit;
	__aligned_u64 frame_size;
	__aligned_u64 frames;
	__aligned_u64 disk_offset;
	__aligned_u64 disk_length;
	__u32 slot_count;
	__u32 start;
	__u32 interval_us;
	__u32 flags;
};

struct labcard_status_arg {
	__aligned_u64 disk_size;
	__aligned_u64 window_address;
	__aligned_u64 window_size;
	__aligned_u64 frames;
	__aligned_u64 stalls;
	__u32 running;
	__u32 error;
	__u32 stops;
	__u32 stop_reason;
};

struct labcard_peek_arg {
	__aligned_u64 address;
	__aligned_u64 length;
	__aligned_u64 buffer;
};

#define LABCARD_IOC_TRANSFER _IOW(0xBE, 0, struct labcard_transfer_arg)
#define LABCARD_IOC_SIGNAL _IOW(0xBE, 1, struct labcard_signal_arg)
#define LABCARD_IOC_START _IOW(0xBE, 2, struct labcard_stream_arg)
#define LABCARD_IOC_STOP _IO(0xBE, 3)
#define LABCARD_IOC_STATUS _IOR(0xBE, 4, struct labcard_status_arg)
/* Reads up to a page of the window. */
#define LABCARD_IOC_PEEK _IOW(0xBE, 5, struct labcard_peek_arg)

#endif /* _LABCARD_IOCTL_H */
