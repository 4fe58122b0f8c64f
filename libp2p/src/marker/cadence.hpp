// SPDX-License-Identifier: MIT
// Predicts when a marker will next be written, so that the adaptive wait policy can sleep until
// shortly before then.
#pragma once

#include <algorithm>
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
    void note(std::uint32_t from, std::uint32_t to, Clock::time_point now) {
        const std::lock_guard lock(mutex_);
        if (to == last_word_) // another waiter saw it first
            return;
        // If a write went unobserved, the time since the last observed one spans several intervals,
        // so it is not recorded.
        if (from == last_word_ && last_time_ != Clock::time_point{} && now > last_time_)
            intervals_.at(noted_++ % intervals_.size()) = now - last_time_;
        last_word_ = to;
        last_time_ = now;
    }

    /// Predicts the next write to a marker whose current value is `word`. The forecast is in the
    /// past if too few intervals are known, or if the write is overdue.
    [[nodiscard]] Forecast forecast(std::uint32_t word, Clock::time_point now) const {
        std::unique_lock lock(mutex_);
        const std::size_t count = std::min(noted_, intervals_.size());
        auto sorted = intervals_;
        Clock::time_point last = last_time_;
        const bool missed = word != last_word_;
        lock.unlock();
        if (count < 2)
            return {};

        // Use quantiles, so that a single stall does not shift the forecast.
        std::sort(sorted.begin(), sorted.begin() + static_cast<std::ptrdiff_t>(count));
        const Clock::duration period = sorted.at((count - 1) / 2);
        if (missed)
            last += (now - last) / period * period;

        // Even if the writes are irregular, spin for at most a seventh of the period, plus the
        // margins.
        constexpr Clock::duration margin = std::chrono::microseconds(15);
        const Clock::duration early = std::min(period - sorted.at(count / 8), period / 14);
        const Clock::duration late =
            std::min(sorted.at(count - 1 - count / 8) - period, period / 14);
        return {last + sorted.front() - margin, last + period - early - margin,
                last + period + late + margin};
    }

private:
    mutable std::mutex mutex_;
    std::array<Clock::duration, 16> intervals_{};
    std::size_t noted_ = 0;
    std::uint32_t last_word_ = 0;
    Clock::time_point last_time_;
};

} // namespace p2p::detail
