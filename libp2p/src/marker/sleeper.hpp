// SPDX-License-Identifier: MIT
#pragma once

#include "marker/state.hpp"

namespace p2p::detail {

/// Lets one wait sleep until a goal may be met, a marker is lost, or the wait is cancelled.
class Sleeper {
public:
    Sleeper(std::span<const MarkerGoal> goals, const std::stop_token& stop);
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper();

    /// May return early.
    void sleep_until(Clock::time_point end);

    /// How late this process's sleeps end, most of the time.
    static Clock::duration lateness();

private:
    struct Signal {
        int event;
        void operator()() const;
    };

    std::span<const MarkerGoal> goals_;
    Fd event_ = make_event();
    std::stop_callback<Signal> on_stop_;
    bool armed_ = false;
};

} // namespace p2p::detail
