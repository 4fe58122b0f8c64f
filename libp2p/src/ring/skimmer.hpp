// SPDX-License-Identifier: MIT
#pragma once

#include "base/worker.hpp"
#include "ring/memory.hpp"

namespace p2p::detail {

/// For Keep::newest. A thread gives the card the slot of each frame as soon as a newer one has
/// arrived. The card could not pass a slot that the application holds, so that gets a copy.
class Skimmer : Immovable {
public:
    using Clock = Worker::Clock;

    explicit Skimmer(RingCore& ring);
    ~Skimmer() { ending_.request_stop(); }

    /// Calls `read` with the newest frame's number and the time of its arrival, and then gives its
    /// slot to the card. A frame must have arrived since the last call.
    void take(const std::function<void(std::uint64_t, Clock::time_point)>& read);

private:
    Clock::duration skim();
    /// Reads the marker, and frees the slots of all frames but the newest.
    void look();

    RingCore& ring_;
    RingMemory& memory_ = ring_.memory();
    std::stop_source ending_;

    std::mutex mutex_; // guards the credit, and what follows
    std::uint64_t arrived_ = 0;
    Clock::time_point arrived_at_;

    std::optional<Worker> worker_;
};

} // namespace p2p::detail
