// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/card.hpp>

namespace p2p::detail {

/// Returns the card through which a peer serves a ring by itself, or null if it has none. Throws if
/// its settings are not valid.
std::unique_ptr<Card> own_card_of(const Peer& peer, const RingLayout& layout);

} // namespace p2p::detail
