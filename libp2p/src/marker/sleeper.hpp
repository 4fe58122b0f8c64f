// SPDX-License-Identifier: MIT
#pragma once

#include "marker/state.hpp"

#include <p2p/internal/lifetime.hpp>

namespace p2p::detail {

/// Puts one wait to sleep on an eventfd. It wakes when a marker changes or is revoked, or when the
/// wait is cancelled.
class Sleeper : Immovable {
public:
    Sleeper(std::span<const MarkerGoal> goals, const std::stop_token& stop);
    ~Sleeper();

    /// May return early.
    void sleep_until(Clock::time_point end);

    /// Returns whether every write wakes the sleeper, even one that raises no interrupt.
    [[nodiscard]] bool hears_all() const { return hears_all_; }

    /// Returns how far this process's sleeps typically overrun their deadline.
    static Clock::duration lateness();

private:
    struct Signal {
        int event;
        void operator()() const;
    };

    std::span<const MarkerGoal> goals_;
    Fd event_ = make_event();
    std::stop_callback<Signal> on_stop_;
    std::vector<MarkerState*> markers_; ///< those of the goals, without repeats
    bool crowded_ = false;              ///< too many threads wait, so this one must poll
    bool hears_all_ = true;
    bool armed_ = false;
};

} // namespace p2p::detail
