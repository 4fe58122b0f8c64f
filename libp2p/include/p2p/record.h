/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The record that a card may write for each frame. It is the same for C, C++ and GPU kernels.
 * docs/card.md is an introduction.
 */
#ifndef P2P_RECORD_H
#define P2P_RECORD_H

/** The offset of the first slot's record in the page of a ring's marker, if they are there. */
#define P2P_RECORD_OFFSET 512
/** The largest number of slots in a ring whose records are in the marker's page. */
#define P2P_RECORD_SLOTS 96

/** A record flag: the frame is damaged. */
#define P2P_RECORD_ERROR 1U
/** A record flag: the frame was longer than its slot, and was cut. */
#define P2P_RECORD_TRUNCATED 2U
/** A record flag: this is the first frame of a new format. */
#define P2P_RECORD_NEW_FORMAT 4U

/**
 * What the card reports about one frame, in 32 little-endian bytes. gpup2p passes it on unchanged,
 * so check `length` before you use it as a bound.
 */
typedef struct p2p_record {
    /** The card's own frame count, including frames that it dropped. */
    unsigned long sequence;
    /** The time of capture by the card's clock, preferably in nanoseconds. */
    unsigned long timestamp;
    /** How many bytes of the slot the frame uses. */
    unsigned length;
    /** The `P2P_RECORD_` flags. Bits 16 to 31 are for the card's own use. */
    unsigned flags;
    /** For the card's own use, for example to describe the format. */
    unsigned long user;
} p2p_record;

#endif
