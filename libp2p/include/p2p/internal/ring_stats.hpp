// SPDX-License-Identifier: MIT
// The figures of this process's rings.
#pragma once

#include <p2p/ring.hpp>

namespace p2p::detail {

/// Any thread may call this at any time. A closed ring keeps its last figures.
P2P_API RingStats stats_of(const RingCore& ring);

} // namespace p2p::detail
