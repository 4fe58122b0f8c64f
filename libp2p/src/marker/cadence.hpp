// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace p2p::detail {

using Clock = std::chrono::steady_clock;

/// When a marker's next write is expected.
struct Forecast {
    Clock::time_point earliest;  ///< no recent write came sooner
    Clock::time_point spin_from; ///< the span that is worth a core
    Clock::time_point spin_to;
};

/// Learns the rhythm of a marker's writes from the waits that saw them. Thread-safe.
class Cadence {
public:
    /// A waiter saw the word change from `from` to `to`.
    void note(std::uint32_t from, std::uint32_t to, Clock::time_point now);
    /// For a word that now reads `word`. It lies in the past if nothing is known or due.
    [[nodiscard]] Forecast forecast(std::uint32_t word, Clock::time_point now) const;

private:
    mutable std::mutex mutex_;
    std::array<Clock::duration, 16> intervals_{};
    std::size_t noted_ = 0;
    std::uint32_t last_word_ = 0;
    Clock::time_point last_time_;
};

} // namespace p2p::detail
