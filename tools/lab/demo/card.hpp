// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/ring.hpp>

namespace demo {

/// The lab's card, of whichever kind.
class Card {
public:
    static std::unique_ptr<Card> open(const p2p::Peer& peer);
    virtual ~Card() = default;

    /// Streams the `size` bytes of the lab's --frames file to the ring, in `frames` frames.
    virtual void start(const p2p::Ring& ring, std::uint64_t size, std::uint64_t frames) = 0;
    virtual void stop() = 0;
    [[nodiscard]] virtual std::optional<p2p::BusAddress> credit_register() const { return {}; }
};

} // namespace demo
