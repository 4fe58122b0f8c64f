// SPDX-License-Identifier: MIT
#pragma once

#include "c/call.hpp"

#include <p2p/internal/interruptible.hpp>
#include <p2p/internal/ring_core.hpp>

struct p2p_ring {
    /// Closes the core while the handle is whole, because the stop function may use that.
    ~p2p_ring() { core->close(); }

    const p2p::detail::RingCore::Handle core;
    const bool interruptible;
    std::vector<std::uint64_t> addresses;
    std::optional<p2p::StopGuard> guard = {};
};

namespace p2p::detail::c {

/// Validates the options, and converts them.
RingOptions options_of(const p2p_ring_options* given);
/// Returns a new handle. `given` must be valid.
p2p_ring* handle_of(RingCore::Handle core, const p2p_ring_options* given);

/// Runs a body that waits on a ring. It takes a Patience, and returns a WaitStatus.
template <typename Body, typename... Pointers>
p2p_status waiting_call(Body body, std::uint64_t timeout, const p2p_ring* ring,
                        const Pointers*... pointers) {
    const Interruptible signals(ring != nullptr && ring->interruptible);
    Patience patience(duration(timeout));
    return cancellable_call([&] { return status_of(body(patience)); }, ring, pointers...);
}

} // namespace p2p::detail::c
