// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/ring.hpp>

#include <vector>

namespace p2p::detail {

/// Turns occasional looks at a ring into its figures. It reads no clock and no ring by itself.
class History {
public:
    using Clock = std::chrono::steady_clock;

    /// The host has seen at `time` that the card had finished `frames` frames.
    struct Sighting {
        std::uint64_t frames = 0;
        Clock::time_point time = {};
    };

    struct Look {
        Clock::time_point time;
        std::uint64_t arrived = 0;
        std::uint64_t credited = 0;
        CaptureCounts counts = {};
        /// Changes whenever the program takes a frame or gives one back.
        std::uint64_t progress = 0;
        /// The program's own sight of the newest frame that it has taken.
        Sighting taken = {};
    };

    History(Direction direction, std::uint32_t slots, Clock::time_point start);

    /// Notes that the program has taken, at `time`, the frame that `sighting` counts last.
    void note_taken(Sighting sighting, Clock::time_point time);
    void note(const Look& look);

    /// Returns the figures at the last look. The status is one of a ring that runs.
    [[nodiscard]] const RingStats& stats() const { return stats_; }

private:
    /// A part of the last second.
    struct Interval {
        Sighting start;
        std::uint64_t samples = 0;
        Clock::duration total = {};
        Clock::duration longest = {};
    };

    void note_arrivals(const Look& look);
    void judge(const Look& look);
    void average(const Look& look);

    bool captures_;
    RingStats stats_;
    std::vector<Interval> intervals_;
    std::vector<Sighting> sightings_; ///< of the frames that are still in the ring
    std::optional<Clock::time_point> last_frame_;
    Clock::time_point card_due_; ///< since when the card could have finished another frame
    std::uint64_t progress_ = 0;
    Sighting progressed_; ///< at the look that found the last progress
};

} // namespace p2p::detail
