// SPDX-License-Identifier: MIT
// Predicts when a marker will next be written, so that the adaptive wait policy can sleep until
// shortly before then.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace p2p::detail {

using Clock = std::chrono::steady_clock;

/// When a marker's next write is expected.
struct Forecast {
    Clock::time_point earliest;  ///< the last write plus the shortest recent interval
    Clock::time_point spin_from; ///< the start of the period in which to spin
    Clock::time_point spin_to;
};

/// Records the intervals between a marker's writes, as observed by waiting threads. Thread-safe.
class Cadence {
public:
    /// Records that a waiting thread saw the marker change from `from` to `to`.
    void note(std::uint32_t from, std::uint32_t to, Clock::time_point now);
    /// Predicts the next write to a marker whose current value is `word`. The forecast is in the
    /// past if too few intervals are known, or if the write is overdue.
    [[nodiscard]] Forecast forecast(std::uint32_t word, Clock::time_point now) const;

private:
    mutable std::mutex mutex_;
    std::array<Clock::duration, 16> intervals_{};
    std::size_t noted_ = 0;
    std::uint32_t last_word_ = 0;
    Clock::time_point last_time_;
};

} // namespace p2p::detail
