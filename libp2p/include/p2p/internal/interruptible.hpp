// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>
#include <p2p/internal/lifetime.hpp>

namespace p2p::detail {

/// While this exists, a signal handler that runs on this thread makes a sleeping wait throw
/// Reason::interrupted. So does `descriptor` while it is readable, which lets a handler on any
/// thread end the wait, even before that has begun to sleep.
class P2P_API Interruptible : Immovable {
public:
    explicit Interruptible(bool wanted, int descriptor = -1);
    ~Interruptible();

    /// Returns the one that applies to this thread, or null.
    static const Interruptible* current();

    const int fd;

private:
    const Interruptible* previous_;
};

} // namespace p2p::detail
