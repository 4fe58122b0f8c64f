// SPDX-License-Identifier: MIT
#include "model.hpp"

TEST_CASE("a ring for the CPU follows its model through random orders of calls", "[model]") {
    const auto peer = p2p::Peer::open("software");
    test::run_models(100, [&](const p2p::RingOptions& options) {
        return p2p::detail::RingCore::open(peer, options);
    });
}
