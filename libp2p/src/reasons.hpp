// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/error.hpp>

namespace p2p::detail {

/// What to say of a reason when nothing more is known.
struct ReasonText {
    Reason reason;
    const char* name;
    const char* cause;
    const char* cure;
};

ReasonText describe(Reason reason);

} // namespace p2p::detail
