/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * ioctls of /dev/gpup2p/control and of a peer's node, /dev/gpup2p/<PCI address>.
 *
 * Every argument opens with struct gpup2p_header. A caller zeroes the argument, then fills in
 * the inputs. A longer argument than the kernel knows is accepted if the excess is zero.
 */
#ifndef _UAPI_LINUX_GPUP2P_H
#define _UAPI_LINUX_GPUP2P_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Why a call was refused, or why a pin was revoked. docs/reasons.md gives each cure. */
enum gpup2p_reason {
	GPUP2P_REASON_NONE = 0,
	GPUP2P_REASON_BAD_ARGUMENT = 1,
	GPUP2P_REASON_BAD_RANGE = 2,
	GPUP2P_REASON_BAD_HANDLE = 3,
	GPUP2P_REASON_NO_MEMORY = 4,
	GPUP2P_REASON_PERMISSION = 5,
	GPUP2P_REASON_INTERRUPTED = 6,
	GPUP2P_REASON_TIMED_OUT = 7,
	GPUP2P_REASON_BYTE_LIMIT = 8,
	GPUP2P_REASON_HOST_LIMIT = 9,
	GPUP2P_REASON_OBJECT_LIMIT = 10,

	/* The peer */
	GPUP2P_REASON_NO_DEVICE = 20,
	GPUP2P_REASON_PEER_DISABLED = 21,
	GPUP2P_REASON_PEER_UNSUITABLE = 22,
	GPUP2P_REASON_PEER_VFIO = 23,
	GPUP2P_REASON_PEER_BUSY = 24,
	GPUP2P_REASON_PEER_HAS_DRIVER = 25,
	GPUP2P_REASON_PEER_STOPPED = 26,
	GPUP2P_REASON_STUB_FAILED = 27,
	GPUP2P_REASON_BAD_WINDOW = 28,
	GPUP2P_REASON_NO_WINDOW = 29,
	GPUP2P_REASON_LOCKDOWN = 30,

	/* The buffer, and why a route did not pin it */
	GPUP2P_REASON_NOT_DMABUF = 40,
	GPUP2P_REASON_READ_ONLY = 41,
	GPUP2P_REASON_ROUTE_MISSING = 42,
	GPUP2P_REASON_NEEDS_DMABUF = 43,
	GPUP2P_REASON_NEEDS_GPU_ADDRESS = 44,
	GPUP2P_REASON_UNKNOWN_GPU_ADDRESS = 45,
	GPUP2P_REASON_FOREIGN_EXPORTER = 46,
	GPUP2P_REASON_OUT_OF_TREE_DRIVER = 47,
	GPUP2P_REASON_BUFFER_KIND = 48,
	GPUP2P_REASON_PINNED_ELSEWHERE = 49,
	GPUP2P_REASON_NO_P2PDMA = 50,
	GPUP2P_REASON_PEER2PEER_CLEARED = 51,
	GPUP2P_REASON_MAP_REFUSED = 52,
	GPUP2P_REASON_MAY_MOVE = 53,
	GPUP2P_REASON_EXPORTER_FAILED = 54,
	GPUP2P_REASON_BAR_TOO_SMALL = 55,
	GPUP2P_REASON_VRAM_FULL = 56,
	GPUP2P_REASON_GPU_HUNG = 57,
	GPUP2P_REASON_ROUTE_FORBIDDEN = 58,

	/* The placement proof and the mapping */
	GPUP2P_REASON_SYSTEM_RAM = 60,
	GPUP2P_REASON_WRONG_BAR = 61,
	GPUP2P_REASON_OUTSIDE_APERTURE = 62,
	GPUP2P_REASON_DMA_MASK = 63,
	GPUP2P_REASON_MAP_FAILED = 64,
	GPUP2P_REASON_SCATTERED = 65,

	/* Revocation */
	GPUP2P_REASON_PEER_GONE = 80,
	GPUP2P_REASON_GPU_GONE = 81,
	GPUP2P_REASON_REVOKED = 82,
	GPUP2P_REASON_SUSPENDED = 83,
	GPUP2P_REASON_VRAM_LOST = 84,
	GPUP2P_REASON_RELEASED = 85,
	GPUP2P_REASON_ABANDONED = 86,
};

/* GPUP2P_ROUTE_AUTO tries ttm, then dmabuf, then amd_rdma. */
enum gpup2p_route_id {
	GPUP2P_ROUTE_AUTO = 0,
	GPUP2P_ROUTE_AMD_RDMA = 1,
	GPUP2P_ROUTE_TTM = 2,
	GPUP2P_ROUTE_DMABUF = 3,
};

#define GPUP2P_ROUTE_SLOTS 8

enum gpup2p_placement {
	GPUP2P_PLACEMENT_VRAM = 0,
	GPUP2P_PLACEMENT_HOST = 1,
	GPUP2P_PLACEMENT_WINDOW = 2,
};

enum gpup2p_caching {
	GPUP2P_CACHING_CACHED = 0,
	GPUP2P_CACHING_WRITE_COMBINED = 1,
	GPUP2P_CACHING_UNCACHED = 2,
};

/* A marker page: a 32-bit counter at its start, and a canary that nobody may write at its end. */
#define GPUP2P_MARKER_SIZE 4096
#define GPUP2P_CANARY_OFFSET 4088

/**
 * struct gpup2p_header - opens every argument
 * @size: in: size of the whole argument
 * @reason: out: enum gpup2p_reason; not 0 whenever the ioctl fails
 */
struct gpup2p_header {
	__u32 size;
	__u32 reason;
};

/**
 * struct gpup2p_pci_address - a PCI function
 * @domain: segment
 * @bus: bus
 * @devfn: device << 3 | function
 * @reserved: 0
 */
struct gpup2p_pci_address {
	__u32 domain;
	__u8 bus;
	__u8 devfn;
	__u16 reserved;
};

/**
 * struct gpup2p_segment - a range of addresses
 * @address: first byte
 * @length: bytes
 */
struct gpup2p_segment {
	__aligned_u64 address;
	__aligned_u64 length;
};

/**
 * struct gpup2p_refusal - a reason, with the figures behind it
 * @reason: enum gpup2p_reason
 * @bar: the BAR meant, where @gpu is set
 * @gpu: the device meant, or all 0
 * @value: what was asked for or found: a size, an address, a count or an errno
 * @limit: what it had to stay within
 */
struct gpup2p_refusal {
	__u32 reason;
	__u32 bar;
	struct gpup2p_pci_address gpu;
	__aligned_u64 value;
	__aligned_u64 limit;
};

#define GPUP2P_MAX_WINDOWS 8

/**
 * struct gpup2p_window - part of a peer's BAR that holds no DMA register
 * @bar: 0 to 5
 * @reserved: 0
 * @offset: from the start of the BAR; whole pages
 * @length: whole pages
 */
struct gpup2p_window {
	__u32 bar;
	__u32 reserved;
	__aligned_u64 offset;
	__aligned_u64 length;
};

/* Never clear the card's bus mastering: root vouches that it stops by itself. */
#define GPUP2P_ENABLE_KEEP_MASTER (1U << 0)

/**
 * struct gpup2p_enable - GPUP2P_IOC_ENABLE: give a card its node
 * @header: size and reason
 * @device: the card. One without a driver gets the stub; no driver is ever unbound.
 * @flags: GPUP2P_ENABLE_*
 * @dma_bits: the stub's DMA mask, 24 to 64; 0 is 32, or no change on an enabled peer
 * @window_count: entries of @windows to declare
 * @reserved: 0
 * @windows: parts of the card's BARs that users may map
 *
 * On a peer that was stopped, this also turns bus mastering back on.
 */
struct gpup2p_enable {
	struct gpup2p_header header;
	struct gpup2p_pci_address device;
	__u32 flags;
	__u32 dma_bits;
	__u32 window_count;
	__u32 reserved;
	struct gpup2p_window windows[GPUP2P_MAX_WINDOWS];
};

/* Stop the card and revoke its pins, where it has any. */
#define GPUP2P_DISABLE_FORCE (1U << 0)

/**
 * struct gpup2p_disable - GPUP2P_IOC_DISABLE: take a card's node away
 * @header: size and reason
 * @device: the card
 * @flags: GPUP2P_DISABLE_*
 * @reserved: 0
 */
struct gpup2p_disable {
	struct gpup2p_header header;
	struct gpup2p_pci_address device;
	__u32 flags;
	__u32 reserved;
};

#define GPUP2P_PEER_STUB (1U << 0)		/* bound to our stub */
#define GPUP2P_PEER_VENDOR (1U << 1)		/* registered by its own driver */
#define GPUP2P_PEER_TRANSLATED (1U << 2)	/* an IOMMU translates its addresses */
#define GPUP2P_PEER_INTERRUPTS (1U << 3)	/* its driver wakes waiters */
#define GPUP2P_PEER_STOPPED (1U << 4)		/* we cleared its bus mastering */

/**
 * struct gpup2p_peer_info - GPUP2P_IOC_PEER_INFO; all output
 * @header: size and reason
 * @device: the card
 * @flags: GPUP2P_PEER_*
 * @dma_bits: width of its DMA mask
 * @routes: bit n is set if route n is loaded and this kernel can run it
 * @window_count: entries of @windows in use
 * @windows: physical ranges that GPUP2P_IOC_OPEN_WINDOW accepts
 */
struct gpup2p_peer_info {
	struct gpup2p_header header;
	struct gpup2p_pci_address device;
	__u32 flags;
	__u32 dma_bits;
	__u32 routes;
	__u32 window_count;
	struct gpup2p_segment windows[GPUP2P_MAX_WINDOWS];
};

/* One range of bus addresses, or a refusal. */
#define GPUP2P_PIN_CONTIGUOUS (1U << 0)
/* Make the range, which is one whole page, a marker: zero it and place the canary. */
#define GPUP2P_PIN_MARKER (1U << 1)
/*
 * Let the dmabuf route try an amdgpu buffer. Before Linux 6.15 that moves the buffer to system RAM
 * for good, so set this on a scratch buffer first, and on a real one only if that succeeded.
 */
#define GPUP2P_PIN_MAY_MOVE (1U << 2)
/*
 * Keep the ttm route from moving the buffer. That route cannot see for which memory a buffer was
 * made, so set this for one that may be meant for system RAM, or for one partition of VRAM.
 */
#define GPUP2P_PIN_IN_PLACE (1U << 3)

/**
 * struct gpup2p_pin_vram - GPUP2P_IOC_PIN_VRAM: pin a range of VRAM and map it for the peer
 * @header: size and reason
 * @flags: GPUP2P_PIN_*
 * @route: enum gpup2p_route_id
 * @dmabuf: a writable dma-buf, or -1
 * @handle: out: names the pin; unique on this peer
 * @offset: where the range starts in @dmabuf; any byte
 * @length: bytes
 * @gpu_address: where the same range starts in the caller's KFD address space, or 0
 * @refusals: out: [0] is the refusal of the call, [n] that of route n if it was tried
 */
struct gpup2p_pin_vram {
	struct gpup2p_header header;
	__u32 flags;
	__u32 route;
	__s32 dmabuf;
	__u32 handle;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 gpu_address;
	struct gpup2p_refusal refusals[GPUP2P_ROUTE_SLOTS];
};

/**
 * struct gpup2p_alloc_host - GPUP2P_IOC_ALLOC_HOST: zeroed system RAM, mapped for the peer
 * @header: size and reason
 * @flags: GPUP2P_PIN_CONTIGUOUS, GPUP2P_PIN_MARKER
 * @caching: enum gpup2p_caching, for CPU mappings
 * @length: bytes
 * @handle: out
 * @reserved: 0
 * @refusal: out
 */
struct gpup2p_alloc_host {
	struct gpup2p_header header;
	__u32 flags;
	__u32 caching;
	__aligned_u64 length;
	__u32 handle;
	__u32 reserved;
	struct gpup2p_refusal refusal;
};

/**
 * struct gpup2p_open_window - GPUP2P_IOC_OPEN_WINDOW: make part of a declared window mappable
 * @header: size and reason
 * @caching: write-combined for data, uncached for signals
 * @handle: out
 * @address: physical address in the peer's BAR
 * @length: bytes
 * @refusal: out
 */
struct gpup2p_open_window {
	struct gpup2p_header header;
	__u32 caching;
	__u32 handle;
	__aligned_u64 address;
	__aligned_u64 length;
	struct gpup2p_refusal refusal;
};

/* Describe the first pin after @handle that the calling user holds, in any file; root sees all. */
#define GPUP2P_INFO_NEXT (1U << 0)

#define GPUP2P_TRAIT_MARKER (1U << 0)
#define GPUP2P_TRAIT_CONFINED (1U << 1)		/* the peer reaches only the pages asked for */
#define GPUP2P_TRAIT_TRUSTED_PATH (1U << 2)	/* Linux vouches for the path to the GPU */

/**
 * struct gpup2p_pin_info - GPUP2P_IOC_PIN_INFO: describe a pin
 * @header: size and reason
 * @flags: in: GPUP2P_INFO_*
 * @handle: in; out with GPUP2P_INFO_NEXT
 * @segments: in: user pointer to @segment_count struct gpup2p_segment, which get bus addresses
 * @segment_count: in: room at @segments; out: how many the pin has
 * @revoked: enum gpup2p_reason; 0 while the pin lives
 * @placement: enum gpup2p_placement
 * @route: enum gpup2p_route_id, for VRAM
 * @caching: enum gpup2p_caching
 * @traits: GPUP2P_TRAIT_*
 * @length: bytes
 * @mmap_offset: for mmap(MAP_SHARED) of the pin's pages, through the file that owns it
 * @page_offset: where the range starts in its first page
 * @bar: the BAR of @gpu in which the range was proven to lie
 * @gpu: for VRAM
 * @aperture: physical range of that BAR
 * @canary: for a marker of the calling file
 * @pid: the process that made the pin, or 0 if it is gone or out of sight
 * @uid: the user who is charged for it
 */
struct gpup2p_pin_info {
	struct gpup2p_header header;
	__u32 flags;
	__u32 handle;
	__aligned_u64 segments;
	__u32 segment_count;
	__u32 revoked;
	__u32 placement;
	__u32 route;
	__u32 caching;
	__u32 traits;
	__aligned_u64 length;
	__aligned_u64 mmap_offset;
	__u32 page_offset;
	__u32 bar;
	struct gpup2p_pci_address gpu;
	struct gpup2p_segment aperture;
	__aligned_u64 canary;
	__u32 pid;
	__u32 uid;
};

/*
 * Return at once, and signal @eventfd once when the wait would end. Replaces the marker's earlier
 * watch for the same eventfd. A marker has at most GPUP2P_MAX_WATCHES.
 */
#define GPUP2P_WAIT_EVENTFD (1U << 0)
#define GPUP2P_MAX_WATCHES 64
#define GPUP2P_WAIT_FOREVER (~0ULL)

/**
 * struct gpup2p_wait - GPUP2P_IOC_WAIT: sleep until (u32)(marker - @from) >= @count
 * @header: size and reason
 * @flags: GPUP2P_WAIT_*
 * @handle: a marker
 * @from: a reading that the marker has had; 0 makes the test marker >= @count, unsigned
 * @count: how far beyond @from it must get
 * @timeout_ns: 0 only looks
 * @eventfd: with GPUP2P_WAIT_EVENTFD
 * @value: out: the last reading
 *
 * Fails with ETIMEDOUT, EINTR, or ENODEV and the reason why the marker was revoked.
 */
struct gpup2p_wait {
	struct gpup2p_header header;
	__u32 flags;
	__u32 handle;
	__u32 from;
	__u32 count;
	__aligned_u64 timeout_ns;
	__s32 eventfd;
	__u32 value;
};

/**
 * struct gpup2p_wake - GPUP2P_IOC_WAKE: have waiters look again, after the CPU wrote a marker
 * @header: size and reason
 */
struct gpup2p_wake {
	struct gpup2p_header header;
};

/* The caller cannot vouch that the card is done with the pin: stop the card first. */
#define GPUP2P_RELEASE_STOP (1U << 0)

/**
 * struct gpup2p_release - GPUP2P_IOC_RELEASE: give a pin up
 * @header: size and reason
 * @flags: GPUP2P_RELEASE_*
 * @handle: the pin
 *
 * The file's last close releases what is left as with GPUP2P_RELEASE_STOP.
 */
struct gpup2p_release {
	struct gpup2p_header header;
	__u32 flags;
	__u32 handle;
};

/* The numbers hold no size, so that an argument can grow. */
#define GPUP2P_IOC_TYPE 0xBD

/* On the control node; need CAP_SYS_ADMIN */
#define GPUP2P_IOC_ENABLE _IO(GPUP2P_IOC_TYPE, 0x00)
#define GPUP2P_IOC_DISABLE _IO(GPUP2P_IOC_TYPE, 0x01)

/* On a peer's node, opened for reading and writing */
#define GPUP2P_IOC_PEER_INFO _IO(GPUP2P_IOC_TYPE, 0x10)
#define GPUP2P_IOC_PIN_VRAM _IO(GPUP2P_IOC_TYPE, 0x11)
#define GPUP2P_IOC_ALLOC_HOST _IO(GPUP2P_IOC_TYPE, 0x12)
#define GPUP2P_IOC_OPEN_WINDOW _IO(GPUP2P_IOC_TYPE, 0x13)
#define GPUP2P_IOC_PIN_INFO _IO(GPUP2P_IOC_TYPE, 0x14)
#define GPUP2P_IOC_WAIT _IO(GPUP2P_IOC_TYPE, 0x15)
#define GPUP2P_IOC_RELEASE _IO(GPUP2P_IOC_TYPE, 0x16)
#define GPUP2P_IOC_WAKE _IO(GPUP2P_IOC_TYPE, 0x17)

#endif /* _UAPI_LINUX_GPUP2P_H */
