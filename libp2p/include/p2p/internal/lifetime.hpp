// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

#include <pthread.h>

namespace p2p::detail {

/// The base of a class that can be neither copied nor moved.
struct P2P_API Immovable {
    Immovable() = default;
    Immovable(const Immovable&) = delete;
    Immovable& operator=(const Immovable&) = delete;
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

/// Returns the only object of a type. It is never destroyed, because other threads and the
/// runtimes' callbacks may still use it while the process exits.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

} // namespace p2p::detail
