// SPDX-License-Identifier: MIT
#include "c/ring.hpp"
#include "ring/stats/meter.hpp"

using namespace p2p::detail;

p2p_status p2p_ring_stats(const p2p_ring* ring, p2p_stats* stats) {
    return c::call({ring, stats}, [&] { *stats = to_c(stats_of(*ring->core)); });
}
