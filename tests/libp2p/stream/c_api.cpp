// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <p2p/stream.h>

using namespace test;

TEST_CASE("C: a stream ring captures, reports a timeout, and is reset") {
    const auto card = Card::open();
    const auto device = Device::open();
    p2p_peer* peer = nullptr;
    REQUIRE(p2p_peer_open(nullptr, &peer) == P2P_OK);
    const p2p_ring_options options = {.size = sizeof options, .frame_size = frame_words * 4UL};
    p2p_stream_options stream = {.size = sizeof stream,
                                 .api = std::uint32_t(device->stream().api),
                                 .stream = device->stream().handle,
                                 .timeout = 1'000'000'000,
                                 .waiter = 4};
    p2p_ring* ring = nullptr;
    CHECK(p2p_stream_open(peer, &options, &stream, &ring) == P2P_ERROR);
    stream.waiter = gpu_waits() ? P2P_WAITER_GPU : 0;
    REQUIRE(p2p_stream_open(peer, &options, &stream, &ring) == P2P_OK);
    p2p_ring_info addresses = {};
    p2p_stream_info info = {};
    REQUIRE(p2p_ring_describe(ring, &addresses) == P2P_OK);
    REQUIRE(p2p_stream_describe(ring, &info) == P2P_OK);
    CHECK(info.waiter == (gpu_waits() ? P2P_WAITER_GPU : P2P_WAITER_HOST));
    CHECK(p2p_stream_replay(ring, 3, 0) == P2P_ERROR);

    p2p_frame frame = {};
    for (std::uint32_t n = 0; n < 3; ++n) {
        card->write(addresses.slot_addresses[n], pattern(n));
        card->signal(addresses.marker_address, n + 1);
        REQUIRE(p2p_ring_next(ring, P2P_FOREVER, &frame) == P2P_OK);
        REQUIRE(p2p_ring_report(ring, &frame) == P2P_OK);
        CHECK((frame.sequence == n && frame.length == options.frame_size));
        device->run("check_frame", frame.data, info.device, frame.slot);
        REQUIRE(p2p_ring_put(ring, &frame) == P2P_OK);
    }
    CHECK(p2p_ring_put(ring, &frame) == P2P_ERROR);
    CHECK(p2p_ring_drain(ring, P2P_FOREVER) == P2P_OK);
    const Tally tally = device->tally();
    CHECK(tally.frames == 3);
    CHECK(tally.wrong == 0);

    while (p2p_ring_next(ring, P2P_FOREVER, &frame) == P2P_OK)
        p2p_ring_put(ring, &frame);
    CHECK(p2p_stream_check(ring) == (gpu_waits() ? P2P_ERROR : P2P_OK));
    CHECK_THAT(p2p_error_message(), contains("did not finish frame 3"));
    REQUIRE(p2p_stream_describe(ring, &info) == P2P_OK);
    CHECK(info.completed == 3);
    CHECK(p2p_ring_reset(ring) == P2P_OK);
    CHECK(p2p_stream_check(ring) == P2P_OK);

    for (std::uint32_t n = 0; n < 2; ++n)
        card->write(addresses.slot_addresses[n], pattern(3 + n));
    card->signal(addresses.marker_address, 2);
    const p2p_work_function work = [](void* data, const p2p_slot* in, const p2p_slot* out) {
        static_cast<Device*>(data)->run("trust", in->data, in->data, 0);
        return out == nullptr ? 0 : 1;
    };
    std::uint64_t good = 0;
    CHECK(p2p_stream_run(ring, nullptr, work, device.get(), 2, P2P_FOREVER, &good) == P2P_OK);
    CHECK(good == 2);
    CHECK(device->tally().frames == 5);
    CHECK(device->tally().wrong == 0);
    card->signal(addresses.marker_address, 3);
    CHECK(p2p_stream_run(ring, nullptr, work, device.get(), 3, P2P_FOREVER, &good) == P2P_ERROR);
    CHECK(good == 1);
    CHECK_THAT(p2p_stream_source(), contains("p2p_stream_wait"));
    CHECK(p2p_ring_close(ring) == P2P_OK);
    p2p_peer_close(peer);
}
