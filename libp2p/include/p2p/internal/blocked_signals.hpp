// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/lifetime.hpp>

#include <pthread.h>

#include <csignal>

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

} // namespace p2p::detail
