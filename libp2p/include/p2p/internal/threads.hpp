// SPDX-License-Identifier: MIT
// Starts threads, and decides what may interrupt them.
#pragma once

#include <p2p/internal/lifetime.hpp>

#include <pthread.h>

#include <csignal>
#include <functional>
#include <thread>

namespace p2p::detail {

/// Blocks all signals in the calling thread until it is destroyed. A thread that is started
/// meanwhile inherits the blocked mask.
class BlockedSignals : Immovable {
public:
    BlockedSignals() {
        sigset_t all;
        sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, &previous_);
    }
    ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

/// While this exists, a signal handler that runs on this thread makes a sleeping wait throw
/// Reason::interrupted. So does `descriptor` while it is readable, which lets a handler on any
/// thread end the wait, even before that has begun to sleep.
class P2P_API Interruptible : Immovable {
public:
    explicit Interruptible(bool wanted, int descriptor = -1);
    ~Interruptible();

    /// Returns the one that applies to this thread, or null.
    static const Interruptible* current();
    /// Throws `interrupted` if the present one's descriptor is readable.
    static void check();

    const int fd;

private:
    const Interruptible* previous_;
};

/// Defers pthread_cancel() until the end of the scope. Cancellation unwinds the stack, so it would
/// abort the process if it were acted on inside a destructor or another noexcept function.
class NoCancel : Immovable {
public:
    NoCancel() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
    ~NoCancel() { ::pthread_setcancelstate(previous_, nullptr); }

private:
    int previous_ = PTHREAD_CANCEL_ENABLE;
};

/// Runs `body` on a detached thread that has all signals blocked.
inline void start_thread(const char* name, std::function<void()> body) {
    const BlockedSignals blocked;
    std::thread thread(std::move(body));
    ::pthread_setname_np(thread.native_handle(), name);
    thread.detach();
}

/// Lets any thread end the present waits of others, and not their later ones.
class Bell {
public:
    /// Returns a token that the next ring() stops.
    [[nodiscard]] std::stop_token listen() {
        const std::scoped_lock lock(mutex_);
        if (source_.stop_requested())
            source_ = {};
        return source_.get_token();
    }

    void ring() {
        const std::scoped_lock lock(mutex_);
        source_.request_stop();
    }

private:
    std::mutex mutex_;
    std::stop_source source_;
};

} // namespace p2p::detail
