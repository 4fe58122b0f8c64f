// SPDX-License-Identifier: MIT
#pragma once

#include "ring/stats/history.hpp"

#include <p2p/internal/ring_core.hpp>
#include <p2p/internal/ring_stats.hpp>

namespace p2p::detail {

/// Converts the figures for C, and for other processes.
p2p_stats to_c(const RingStats& stats);

/// Watches one ring. The ring's own threads only leave notes here. The work is done in look(), by
/// the publisher's thread or by a caller of stats().
class Meter : Immovable {
public:
    explicit Meter(RingCore& ring);
    ~Meter();

    /// Is called for each frame or batch that next() hands out, under the ring's lock.
    void note_taken(const FrameInfo& frame) {
        if (frame.time == Clock::time_point()) // it has not arrived, or is to be played
            return;
        const History::Sighting sighting = {frame.number + frame.frames, frame.time};
        taken_at_.store(sighting.time, std::memory_order_relaxed);
        taken_.store(sighting.frames, std::memory_order_release);
        // A fast stream soon fills the queue, and then reads no clock until the next look.
        const unsigned written = written_.load(std::memory_order_relaxed);
        if (written - read_.load(std::memory_order_acquire) == samples_.size())
            return;
        samples_[written % samples_.size()] = {sighting, Clock::now()};
        written_.store(written + 1, std::memory_order_release);
    }

    /// Begins again at frame 0. The ring is not read until the result has been destroyed.
    [[nodiscard]] std::shared_ptr<void> restart();
    /// Publishes the ring for a forked child that has taken it over.
    void adopt();
    /// Takes a last look, after which the ring is not read again.
    void close() noexcept;

    [[nodiscard]] RingStats stats();
    /// Does the same for the publisher, which holds its lock.
    [[nodiscard]] PublishedRing publish();

private:
    using Clock = History::Clock;

    struct Sample {
        History::Sighting sighting;
        Clock::time_point taken;
    };

    void begin();
    void look();

    const RingCore& ring_;

    std::atomic<std::uint64_t> taken_ = 0;
    std::atomic<Clock::time_point> taken_at_ = {};
    std::atomic<unsigned> written_ = 0;
    std::atomic<unsigned> read_ = 0;
    std::array<Sample, 32> samples_ = {};

    // The publisher's lock guards what follows.
    std::optional<History> history_;
    CaptureCounts counts_;
    RingStats stats_;
    bool is_paused_ = false;
};

} // namespace p2p::detail
