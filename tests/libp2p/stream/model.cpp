// SPDX-License-Identifier: MIT
#include "libp2p/model.hpp"

#include "device.hpp"

TEST_CASE("a ring for a stream follows its model through random orders of calls", "[.model]") {
    const auto peer = p2p::Peer::open("software");
    const auto device = test::Device::open();
    test::run_models(60, [&](p2p::RingOptions options) {
        options.timeout = std::chrono::hours(1);
        options.wait = p2p::StreamWait::host;
        return p2p::detail::RingCore::open(peer, options, device->stream());
    });
}
