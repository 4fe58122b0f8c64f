// SPDX-License-Identifier: MIT
// A real pin. The card is never told its address.
#include "report.hpp"

#include <p2p/marker.hpp>

#include <csignal>
#include <memory>

namespace doctor {

p2p::Route try_pin(const Function& peer, const Function& gpu, p2p::Route route) {
    // To die with a pin would stop a card that may be at work for another program.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before);
    const auto restore = [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
    const std::unique_ptr<sigset_t, decltype(restore)> scope(&before, restore);

    // A marker is a pin that is also written and read back through the BAR.
    const auto card = p2p::Peer::open(name_of(peer));
    return p2p::Marker::vram(card, p2p::Gpu::find(name_of(gpu)), 0, route).pin().info().route;
}

} // namespace doctor
