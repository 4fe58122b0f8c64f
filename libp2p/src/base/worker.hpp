// SPDX-License-Identifier: MIT
#pragma once

#include "base/owner.hpp"

#include <atomic>
#include <condition_variable>

namespace p2p::detail {

/// A background thread that receives no signals. Destroying it ends the thread.
class Worker : Immovable {
public:
    using Clock = std::chrono::steady_clock;
    /// Does some work, and returns how long to sleep before the next call.
    using Step = std::function<Clock::duration()>;

    Worker(const char* name, Step step) {
        const BlockedSignals blocked;
        parts_->thread = std::thread([&parts = *parts_, step = std::move(step)] {
            while (!parts.ending) {
                if (const Clock::duration pause = step(); pause > Clock::duration::zero()) {
                    std::unique_lock lock(parts.mutex);
                    parts.changed.wait_for(lock, pause,
                                           [&] { return parts.ending || parts.woken; });
                    parts.woken = false;
                }
            }
        });
        ::pthread_setname_np(parts_->thread.native_handle(), name);
    }

    ~Worker() {
        if (depth_ != fork_depth()) { // the thread exists only in the parent
            static_cast<void>(parts_.release());
            return;
        }
        const NoCancel no_cancel;
        {
            const std::scoped_lock lock(parts_->mutex);
            parts_->ending = true;
        }
        parts_->changed.notify_one();
        parts_->thread.join();
    }

    /// Ends the present sleep, or else the next one.
    void wake() {
        {
            const std::scoped_lock lock(parts_->mutex);
            parts_->woken = true;
        }
        parts_->changed.notify_one();
    }

private:
    struct Parts {
        std::mutex mutex;
        std::condition_variable changed;
        std::atomic<bool> ending = false;
        bool woken = false;
        std::thread thread;
    };

    std::unique_ptr<Parts> parts_ = std::make_unique<Parts>();
    unsigned depth_ = fork_depth();
};

} // namespace p2p::detail
