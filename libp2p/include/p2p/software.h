/* SPDX-License-Identifier: MIT */
/**
 * @file
 * The C interface for playing the card's part with the software peer. An access outside a live pin
 * fails with `bad_range`. docs/rings.md is an introduction.
 */
#pragma once

#include <p2p/p2p.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The card's side of the software peer. While one exists, that plays no new ring by itself. */
typedef struct p2p_software_card p2p_software_card;

/** Creates a card, and stores its handle in `*card`. */
P2P_API p2p_status p2p_software_open(p2p_software_card** card);

/** Destroys the handle. Does nothing if `card` is null. */
P2P_API void p2p_software_close(p2p_software_card* card);

/** Copies `size` bytes to a bus address, as a DMA write would. */
P2P_API p2p_status p2p_software_write(const p2p_software_card* card, uint64_t address,
                                      const void* data, size_t size);

/** Copies `size` bytes from a bus address, as a DMA read would. */
P2P_API p2p_status p2p_software_read(const p2p_software_card* card, uint64_t address, void* data,
                                     size_t size);

/** Sets a marker after all earlier writes, and wakes waiting threads. */
P2P_API p2p_status p2p_software_signal(const p2p_software_card* card, uint64_t marker,
                                       uint32_t value);

/** Loads one aligned 32-bit word, such as a ring's index, before all later reads. */
P2P_API p2p_status p2p_software_load(const p2p_software_card* card, uint64_t address,
                                     uint32_t* value);

/** Revokes every pin of the software peer with `peer_gone`, as the loss of a card would. */
P2P_API p2p_status p2p_software_unplug(const p2p_software_card* card);

#ifdef __cplusplus
}
#endif
