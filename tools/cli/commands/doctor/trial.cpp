// SPDX-License-Identifier: MIT
// Tests a route with a real pin. The pin's address is never given to the card.
#include "report.hpp"

#include <p2p/marker.hpp>

namespace doctor {

p2p::Route try_pin(const Function& peer, const Function& gpu, p2p::Route route) {
    // Use a marker, because creating one also writes to the memory and reads it back through the
    // BAR.
    const auto card = p2p::Peer::open(name_of(peer));
    return p2p::Marker::vram(card, p2p::Gpu::find(name_of(gpu)), 0, route).pin().info().route;
}

} // namespace doctor
