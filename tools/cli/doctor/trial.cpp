// SPDX-License-Identifier: MIT
// A real pin. The card is never told its address.
#include "blocked_signals.hpp"
#include "report.hpp"

#include <p2p/marker.hpp>

namespace doctor {

p2p::Route try_pin(const Function& peer, const Function& gpu, p2p::Route route) {
    // To die with a pin would stop a card that may be at work for another program.
    const p2p::detail::BlockedSignals blocked;

    // A marker is a pin that is also written and read back through the BAR.
    const auto card = p2p::Peer::open(name_of(peer));
    return p2p::Marker::vram(card, p2p::Gpu::find(name_of(gpu)), 0, route).pin().info().route;
}

} // namespace doctor
