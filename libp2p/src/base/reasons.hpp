// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/error.hpp>

namespace p2p::detail {

/// The default texts for an error code. `cure` is the suggested fix.
struct ReasonText {
    Reason reason;
    const char* name;
    const char* cause;
    const char* cure;
};

ReasonText describe(Reason reason);

} // namespace p2p::detail
