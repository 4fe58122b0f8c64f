// SPDX-License-Identifier: MIT
// What the benchmarks of rings on the software peer share.
#pragma once

#include "support/row.hpp"

#include <p2p/p2p.hpp>

#include <array>

namespace bench {

struct Size {
    const char* name;
    std::uint64_t bytes;
};

/// The two in the middle are multiples of nothing: a few lines, and a 10-bit picture with a header.
inline constexpr std::array sizes = {Size{"4k", 4096}, Size{"5003", 5003}, Size{"3m", 3'110'437},
                                     Size{"64m", 64U << 20U}};

inline p2p::FrameRing software_ring(const p2p::RingOptions& options) {
    return p2p::FrameRing::host(p2p::Peer::open("software"), options);
}

template <typename Action>
double seconds_of(Action action) {
    const Clock::time_point start = Clock::now();
    action();
    return seconds_since(start);
}

/// Plays the card for each ring in turn and takes its frame, for `seconds`. Returns the nanoseconds
/// for a frame. A SoftwareCard must exist, so that the software peer leaves the rings alone.
inline double frame_cost(std::span<p2p::FrameRing> rings, double seconds) {
    std::vector<std::uint64_t> sent;
    for (const p2p::FrameRing& ring : rings)
        sent.push_back(ring.counts().delivered);
    const Clock::time_point start = Clock::now();
    std::uint64_t frames = 0;
    for (; frames % 1024 != 0 || seconds_since(start) < seconds; ++frames) {
        const std::size_t index = frames % rings.size();
        rings[index].advance(++sent[index]);
        if (!rings[index].next(std::chrono::seconds(0)))
            throw std::runtime_error("a frame is missing");
    }
    return seconds_since(start) * 1e9 / static_cast<double>(frames);
}

} // namespace bench
