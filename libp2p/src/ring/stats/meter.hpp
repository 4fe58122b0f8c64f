// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/ring_core.hpp>

namespace p2p::detail {

/// Watches one ring.
class Meter : Immovable {
public:
    explicit Meter(RingCore& /*ring*/) {}

    /// Is called for each frame or batch that next() hands out, under the ring's lock.
    void note_taken(const FrameInfo& /*frame*/) {}
    /// Begins again at frame 0. The ring is not read until the result has been destroyed.
    [[nodiscard]] std::unique_lock<std::mutex> restart() { return {}; }
    void adopt() {}
    void close() noexcept {}
};

} // namespace p2p::detail
