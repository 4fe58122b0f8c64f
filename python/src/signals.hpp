// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/ring_core.hpp>

#include <array>

namespace binding {

/// Lets Python's signal handlers run during a wait, so that Ctrl-C ends it at once.
class Signals : p2p::detail::Immovable {
public:
    using Attempt = std::function<p2p::WaitStatus(p2p::detail::Patience&)>;

    Signals();
    ~Signals();

    /// Calls `attempt` without the GIL, and again after each signal whose handler raises nothing.
    p2p::WaitStatus wait(p2p::detail::Patience patience, const Attempt& attempt) const;

private:
    std::array<int, 2> pipe_ = {};
};

} // namespace binding
