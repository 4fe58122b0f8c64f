// SPDX-License-Identifier: MIT
/// @file
/// What a ring says about its stream. `gpup2p top` shows the same from outside the process.
#pragma once

#include <p2p/export.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace p2p {

/// Whether a ring's frames move, and if not, who holds them up. A side counts as silent after one
/// second.
enum class RingStatus : std::uint32_t {
    /// Neither side is silent, or the ring is too new to tell.
    flowing,
    /// The card has room for a frame, or has one to play, and is silent.
    waiting_for_card,
    /// The program is silent, although a capture ring is full or a playout ring is empty.
    waiting_for_program,
    /// The card has been stopped, or the ring has been cancelled.
    stopped,
    /// The ring's waits throw an error.
    failed,
    /// The ring has been closed, and its figures no longer change.
    closed,
};

/// Returns the enumerator's name, such as "waiting_for_card".
P2P_API std::string_view to_string(RingStatus status);

/// The result of `Ring::stats()`. Everything counts from the ring's creation or its last `reset()`.
///
/// The host sees that a frame has arrived when the program asks for frames, and also looks by
/// itself about ten times a second. The times here begin at that sight, so each is a lower bound.
struct RingStats {
    /// Whether the frames move.
    RingStatus status = RingStatus::flowing;
    /// The number of frames that the card has written or, in playout, read.
    std::uint64_t frames = 0;
    /// How many frames a second the card has finished, over about the last second.
    double rate = 0;
    /// The number of slots.
    std::uint32_t slots = 0;
    /// How many slots hold a frame that the program has not given back or, in playout, that the
    /// card has not read.
    std::uint32_t fill = 0;
    /// The number of frames that the program has taken, as in `CaptureCounts`.
    std::uint64_t delivered = 0;
    /// The number of frames that were lost or skipped. In playout, these are the underruns.
    std::uint64_t dropped = 0;
    /// The number of frames that were overwritten while the program held them.
    std::uint64_t overwritten = 0;
    /// The number of delivered frames that were damaged.
    std::uint64_t damaged = 0;
    /// The time since the card finished a frame. It is empty before the first.
    std::optional<std::chrono::nanoseconds> since_last_frame = {};
    /// The mean time for which a frame lay in the ring until `next()` took it, over the last second
    /// in which it took any. In a fast stream, a few hundred frames a second are sampled. It is
    /// empty before the first frame, in playout, and where the GPU waits for the frames.
    std::optional<std::chrono::nanoseconds> latency = {};
    /// The longest of the times that `latency` averages.
    std::optional<std::chrono::nanoseconds> max_latency = {};
};

} // namespace p2p
