// SPDX-License-Identifier: MIT
// Tests the functions of the C API that need VRAM.
#include "buffer.hpp"
#include "support/catch.hpp"

#include <p2p/p2p.h>

using namespace test;
using p2p::BusAddress;

TEST_CASE_METHOD(Rig, "a C program pins VRAM and a dma-buf, and waits on a marker in VRAM",
                 "[ttm]") {
    const Buffer buffer(8_KiB);
    p2p_peer* own = nullptr;
    p2p_pin* fresh = nullptr;
    p2p_pin* given = nullptr;
    p2p_marker* marker = nullptr;
    REQUIRE(p2p_peer_open(nullptr, &own) == P2P_OK);
    REQUIRE(p2p_pin_vram(own, nullptr, 4_KiB, 0, &fresh) == P2P_OK);
    REQUIRE(p2p_pin_dmabuf(own, buffer.at().dmabuf, 4_KiB, 4_KiB, 0, &given) == P2P_OK);
    REQUIRE(p2p_marker_vram(own, env("LAB_GPU").c_str(), 41, &marker) == P2P_OK);

    const Bytes data = random_bytes(4_KiB, 1);
    for (const p2p_pin* pin : {fresh, given}) {
        p2p_pin_info info = {};
        void* mapping = nullptr;
        REQUIRE(p2p_pin_describe(pin, &info) == P2P_OK);
        REQUIRE(p2p_pin_map(pin, &mapping) == P2P_OK);
        send(p2p::BusAddress{info.segments[0].address}, data);
        CHECK(compare({static_cast<std::byte*>(mapping), data.size()}, data) == "same");
    }
    CHECK(compare(buffer.read(4_KiB, 4_KiB), data) == "same");

    p2p::BusAddress address;
    REQUIRE(p2p_marker_address(marker, &address.value) == P2P_OK);
    CHECK(p2p_marker_wait(marker, 42, 1'000'000, P2P_WAIT_ADAPTIVE) == P2P_TIMED_OUT);
    card.signal(address, 42);
    CHECK(p2p_marker_wait(marker, 42, 30'000'000'000, P2P_WAIT_ADAPTIVE) == P2P_OK);

    p2p_marker_close(marker);
    p2p_pin_close(given);
    p2p_pin_close(fresh);
    p2p_peer_close(own);
    CHECK(nothing_is_pinned());
}

TEST_CASE_METHOD(Rig, "a C program's abort stops a running card, and its close does not", "[ttm]") {
    p2p_peer* own = nullptr;
    REQUIRE(p2p_peer_open(nullptr, &own) == P2P_OK);
    const auto stops_a_stream = [&](const lab::Stream& stream, auto end, auto* handle) {
        card.start(stream);
        end(handle);
        const bool stopped = !card.status().running;
        card.stop();
        return stopped;
    };
    const auto into = [](std::uint64_t address) {
        return lab::Stream{.slots = {BusAddress{address}}, .frame_size = 512, .interval = 1ms};
    };

    for (const bool abort : {false, true}) {
        CAPTURE(abort);
        p2p_pin* pin = nullptr;
        p2p_pin_info pinned = {};
        REQUIRE(p2p_pin_vram(own, nullptr, 4_KiB, 0, &pin) == P2P_OK);
        REQUIRE(p2p_pin_describe(pin, &pinned) == P2P_OK);
        CHECK(stops_a_stream(into(pinned.segments[0].address),
                             abort ? p2p_pin_abort : p2p_pin_close, pin) == abort);

        p2p_marker* marker = nullptr;
        std::uint64_t address = 0;
        REQUIRE(p2p_marker_vram(own, nullptr, 0, &marker) == P2P_OK);
        REQUIRE(p2p_marker_address(marker, &address) == P2P_OK);
        CHECK(stops_a_stream(into(address), abort ? p2p_marker_abort : p2p_marker_close, marker) ==
              abort);

        p2p_ring* ring = nullptr;
        p2p_ring_info slots = {};
        const p2p_ring_options options = {.size = sizeof options, .frame_size = 4_KiB};
        REQUIRE(p2p_ring_open(own, nullptr, &options, &ring) == P2P_OK);
        REQUIRE(p2p_ring_describe(ring, &slots) == P2P_OK);
        const auto close = [](p2p_ring* open) { CHECK(p2p_ring_close(open) == P2P_OK); };
        CHECK(stops_a_stream(into(slots.slot_addresses[3]), abort ? p2p_ring_abort : +close,
                             ring) == abort);
    }
    p2p_peer_close(own);
    CHECK(nothing_is_pinned());
}
