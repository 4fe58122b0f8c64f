// SPDX-License-Identifier: MIT
#pragma once

#include <pthread.h>

namespace p2p::detail {

/// Defers pthread_cancel() until the end of the scope. Cancellation unwinds the stack, so it would
/// abort the process if it were acted on inside a destructor or another noexcept function.
class NoCancel {
public:
    NoCancel() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
    NoCancel(const NoCancel&) = delete;
    NoCancel& operator=(const NoCancel&) = delete;
    ~NoCancel() { ::pthread_setcancelstate(previous_, nullptr); }

private:
    int previous_ = PTHREAD_CANCEL_ENABLE;
};

} // namespace p2p::detail
