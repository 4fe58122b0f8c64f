// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/error.hpp>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <utility>

namespace p2p::detail {

/// While this exists, a signal handler that runs on this thread makes a sleeping wait throw.
class Interruptible {
public:
    explicit Interruptible(bool wanted) : previous_(std::exchange(active_, wanted)) {}
    Interruptible(const Interruptible&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;
    ~Interruptible() { active_ = previous_; }

    static bool is_active() { return active_; }

    /// Call this with the result of a system call that sleeps.
    static void check(int result) {
        if (result < 0 && errno == EINTR && active_)
            throw Error(Reason::interrupted, "a signal interrupted the wait");
    }

private:
    static inline thread_local bool active_ = false;
    bool previous_;
};

/// Sleeps for less than a second. It may return early.
inline void nap(std::chrono::nanoseconds length) {
    const timespec time{0, length.count()};
    Interruptible::check(::nanosleep(&time, nullptr));
}

} // namespace p2p::detail
