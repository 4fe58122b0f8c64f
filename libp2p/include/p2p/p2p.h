/* SPDX-License-Identifier: MIT */
/*
 * libp2p for C and for bindings. The C++ headers beside this one give each call's full rules.
 *
 * A call that returns p2p_status refuses a null handle, and changes its outputs only on P2P_OK.
 * A null selector picks the default peer, or the nearest GPU.
 *
 * Closing a pin, marker or ring vouches that the card is done with its memory. Where the card may
 * still be running, as after a timeout, abort it instead: gpup2p then stops the card first. Both
 * end the handle. Every close and abort takes a null one.
 */
#ifndef P2P_P2P_H
#define P2P_P2P_H

#include <p2p/export.h>
#include <p2p/version.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct p2p_peer p2p_peer;
typedef struct p2p_pin p2p_pin;
typedef struct p2p_marker p2p_marker;
typedef struct p2p_ring p2p_ring;

typedef enum p2p_status {
    P2P_ERROR = -1,
    P2P_OK = 0,
    P2P_TIMED_OUT = 1,
    P2P_CANCELLED = 2,
    P2P_OVERTAKEN = 3 /* the frame was given back, but the card had got to its slot first */
} p2p_status;

enum { P2P_CACHED, P2P_WRITE_COMBINED, P2P_UNCACHED };
enum { P2P_WAIT_ADAPTIVE, P2P_WAIT_SPIN, P2P_WAIT_INTERRUPT };

/* Timeouts are in nanoseconds. */
#define P2P_FOREVER UINT64_MAX

/* This thread's last P2P_ERROR: "CAUSE: CURE", and a name from docs/reasons.md. */
P2P_API const char* p2p_error_message(void);
P2P_API const char* p2p_error_reason(void);

P2P_API p2p_status p2p_peer_open(const char* selector, p2p_peer** peer);
P2P_API void p2p_peer_close(p2p_peer* peer);

/* Pins */

#define P2P_PIN_SCATTERED 1U /* accept more than one segment */

typedef struct p2p_segment {
    uint64_t address; /* on the bus, for this peer */
    uint64_t size;
} p2p_segment;

typedef struct p2p_pin_info {
    const p2p_segment* segments; /* valid while the pin lives */
    size_t segment_count;
    uint32_t handle; /* names the pin to the card's driver */
} p2p_pin_info;

P2P_API p2p_status p2p_pin_vram(const p2p_peer* peer, const char* gpu, uint64_t size,
                                uint32_t flags, p2p_pin** pin);
P2P_API p2p_status p2p_pin_dmabuf(const p2p_peer* peer, int dmabuf, uint64_t offset, uint64_t size,
                                  uint32_t flags, p2p_pin** pin);
P2P_API p2p_status p2p_pin_host(const p2p_peer* peer, uint32_t caching, uint64_t size,
                                uint32_t flags, p2p_pin** pin);
P2P_API p2p_status p2p_pin_describe(const p2p_pin* pin, p2p_pin_info* info);
P2P_API p2p_status p2p_pin_map(const p2p_pin* pin, void** data);
P2P_API void p2p_pin_close(p2p_pin* pin);
P2P_API void p2p_pin_abort(p2p_pin* pin);

P2P_API void p2p_copy_to_mapping(void* mapping, const void* from, size_t size);
P2P_API void p2p_copy_from_mapping(void* to, const void* mapping, size_t size);

/* Markers */

P2P_API p2p_status p2p_marker_vram(const p2p_peer* peer, const char* gpu, uint64_t start,
                                   p2p_marker** marker);
P2P_API p2p_status p2p_marker_host(const p2p_peer* peer, uint64_t start, p2p_marker** marker);
P2P_API p2p_status p2p_marker_address(const p2p_marker* marker, uint64_t* address);
P2P_API p2p_status p2p_marker_count(const p2p_marker* marker, uint64_t* count);
P2P_API p2p_status p2p_marker_advance(const p2p_marker* marker, uint64_t count);
P2P_API p2p_status p2p_marker_wait(const p2p_marker* marker, uint64_t count, uint64_t timeout,
                                   uint32_t policy);
P2P_API void p2p_marker_close(p2p_marker* marker);
P2P_API void p2p_marker_abort(p2p_marker* marker);

/* Rings */

#define P2P_RING_PLAYOUT 1U      /* the card reads the frames */
#define P2P_RING_FREE_RUNNING 2U /* the card ignores the credit word */
#define P2P_RING_HOST 4U         /* in system RAM, as the software peer needs */

/*
 * Zero it, then set `size` and `frame_size`. 0 is each other member's default.
 *
 * Later versions may append members. A library takes members beyond `size` as 0, and accepts a
 * larger struct than it knows only if all the extra bytes are 0.
 */
typedef struct p2p_ring_options {
    uint32_t size; /* sizeof(p2p_ring_options) */
    uint32_t flags;
    uint64_t frame_size;
    uint64_t start;
    uint64_t credit_register;
    uint32_t slots;
    uint32_t in_flight;
    uint32_t policy;
    uint32_t reserved;
} p2p_ring_options;

typedef struct p2p_ring_info {
    const uint64_t* slot_addresses; /* valid while the ring lives */
    uint32_t slots;
    uint64_t marker_address;
    uint64_t credit_address;
    uint64_t dropped;     /* capture: frames never delivered. Playout: underruns. */
    uint64_t overwritten; /* capture: frames overwritten while held */
} p2p_ring_info;

typedef struct p2p_frame {
    uint64_t number;
    uint32_t slot;
    void* data;
    size_t size;
    uint64_t time;           /* capture: CLOCK_MONOTONIC, in nanoseconds */
    uint64_t dropped_before; /* capture */
} p2p_frame;

P2P_API p2p_status p2p_ring_open(const p2p_peer* peer, const char* gpu,
                                 const p2p_ring_options* options, p2p_ring** ring);
P2P_API p2p_status p2p_ring_describe(const p2p_ring* ring, p2p_ring_info* info);
/* The next captured frame; or, for playout, the next slot to fill. One thread at a time. */
P2P_API p2p_status p2p_ring_next(p2p_ring* ring, uint64_t timeout, p2p_frame* frame);
/* Gives a frame's slot to the card: in any order for capture, and in order for playout. */
P2P_API p2p_status p2p_ring_put(p2p_ring* ring, const p2p_frame* frame);
/* Playout: waits until the card has read all that was put. */
P2P_API p2p_status p2p_ring_drain(p2p_ring* ring, uint64_t timeout);
/* For a card that writes no marker: it has now finished `frames` frames in all. */
P2P_API p2p_status p2p_ring_advance(const p2p_ring* ring, uint64_t frames);
/* Polls as readable while p2p_ring_next() would not wait. Never read or close it. */
P2P_API p2p_status p2p_ring_fd(const p2p_ring* ring, int* fd);
/* From any thread: ends the current wait and all later ones. */
P2P_API p2p_status p2p_ring_cancel(const p2p_ring* ring);
/* Frames that are still held end with the ring. */
P2P_API void p2p_ring_close(p2p_ring* ring);
P2P_API void p2p_ring_abort(p2p_ring* ring);

#ifdef __cplusplus
}
#endif

#endif
