// SPDX-License-Identifier: MIT
#include "libp2p/model.hpp"

#include "rig.hpp"

TEST_CASE("a ring for a stream follows its model through random orders of calls", "[.model]") {
    const auto peer = p2p::Peer::open("software");
    const auto device = test::Device::open();
    test::run_models(60, [&](p2p::RingOptions options) {
        options.timeout = std::chrono::hours(1);
        options.wait = p2p::StreamWait::host;
        return p2p::detail::RingCore::open(peer, options, device->stream());
    });
}

// The model reaches this order only if the stream happens to be slow.
TEST_CASE("closing a failed playout does not let a queued frame through", "[.model]") {
    test::Rig rig({.direction = p2p::Direction::playout, .wait = p2p::StreamWait::host});
    auto& core = p2p::detail::RingCore::of(*rig.ring);
    const std::function<void(bool)> go_on = rig.device->hold();
    rig.take("fill_frame");
    core.fail({p2p::Reason::bad_marker, "the test says so"});

    std::jthread closer([&] { core.close(); });
    CHECK(test::eventually([&] { return core.state() == p2p::detail::RingState::closed; }));
    go_on(true);
    closer.join();
    CHECK(rig.credit() == 0);
}
