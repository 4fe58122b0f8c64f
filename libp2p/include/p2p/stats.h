/* SPDX-License-Identifier: MIT */
/**
 * @file
 * What a ring says about its stream, in C. `<p2p/p2p.h>` includes this file.
 */
#pragma once

#include <p2p/p2p.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A ring's status: neither side has been silent for a second. */
#define P2P_STATS_FLOWING 0U
/** A ring's status: the card has room for a frame, or has one to play, and is silent. */
#define P2P_STATS_WAITING_FOR_CARD 1U
/** A ring's status: the program is silent, and a capture ring is full or a playout ring empty. */
#define P2P_STATS_WAITING_FOR_PROGRAM 2U
/** A ring's status: the card has been stopped, or the ring has been cancelled. */
#define P2P_STATS_STOPPED 3U
/** A ring's status: its waits fail. */
#define P2P_STATS_FAILED 4U
/** A ring's status: it is being closed. */
#define P2P_STATS_CLOSED 5U

/** The value of a time in `p2p_stats` that is not known. */
#define P2P_STATS_UNKNOWN UINT64_MAX

/** A ring's figures. `p2p::RingStats` defines each of them. Times are in nanoseconds. */
typedef struct p2p_stats {
    /** One of the `P2P_STATS_` statuses. */
    uint32_t status;
    /** The number of slots. */
    uint32_t slots;
    /** How many slots hold a frame that the program has not given back, or the card not played. */
    uint32_t fill;
    /** Is 0. */
    uint32_t reserved;
    /** The number of frames that the card has written or, in playout, read. */
    uint64_t frames;
    /** How many frames a second the card has finished, over about the last second. */
    double rate;
    /** The number of frames that the program has taken. */
    uint64_t delivered;
    /** The number of frames that were lost or skipped. In playout, these are the underruns. */
    uint64_t dropped;
    /** The number of frames that were overwritten while the program held them. */
    uint64_t overwritten;
    /** The number of delivered frames that were damaged. */
    uint64_t damaged;
    /** The time since the card finished a frame, or `P2P_STATS_UNKNOWN`. */
    uint64_t since_last_frame;
    /** The mean time for which recent frames lay in the ring, or `P2P_STATS_UNKNOWN`. */
    uint64_t latency;
    /** The longest of those times, or `P2P_STATS_UNKNOWN`. */
    uint64_t max_latency;
} p2p_stats;

/** Stores the ring's figures in `*stats`, as `gpup2p top` shows them. It works on a failed ring. */
P2P_API p2p_status p2p_ring_stats(const p2p_ring* ring, p2p_stats* stats);

#ifdef __cplusplus
}
#endif
