// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

namespace p2p::detail {

/// The base of a class that can be neither copied nor moved.
struct P2P_API Immovable {
    Immovable() = default;
    Immovable(const Immovable&) = delete;
    Immovable& operator=(const Immovable&) = delete;
};

/// Returns the only object of a type. It is never destroyed, because other threads and the
/// runtimes' callbacks may still use it while the process exits.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

} // namespace p2p::detail
