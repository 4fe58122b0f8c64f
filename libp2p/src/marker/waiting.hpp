// SPDX-License-Identifier: MIT
// The two ways in which a thread waits: spinning and sleeping.
#pragma once

#include "marker/state.hpp"

namespace p2p::detail {

inline Clock::time_point deadline_after(std::chrono::nanoseconds timeout, Clock::time_point now) {
    return timeout < Clock::time_point::max() - now ? now + std::max(timeout, timeout.zero())
                                                    : Clock::time_point::max();
}

/// Spins until `look` returns true. That also stores the value of `word` that it has judged. To
/// minimise latency, only one call of it comes between seeing the write and returning.
template <typename Look>
WaitStatus spin(const volatile std::uint32_t* word, std::chrono::nanoseconds timeout,
                const std::stop_token& stop, Look look) {
    constexpr unsigned loads_between_looks = 256;
    std::optional<Clock::time_point> deadline;
    // `late` comes from a reading of the clock that precedes the look. Otherwise a thread that is
    // descheduled between the two could time out although the write came in time.
    for (bool late = timeout <= timeout.zero();;) {
        std::uint32_t seen = 0;
        if (look(seen))
            return WaitStatus::reached;
        if (stop.stop_requested())
            return WaitStatus::cancelled;
        if (late)
            return WaitStatus::timed_out;
        ::pthread_testcancel();
        if (timeout != forever) {
            const Clock::time_point now = Clock::now();
            if (!deadline)
                deadline = deadline_after(timeout, now);
            late = now >= *deadline;
        }
        for (unsigned i = 0;
             i < loads_between_looks && __atomic_load_n(word, __ATOMIC_ACQUIRE) == seen; ++i) {
        }
    }
}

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
