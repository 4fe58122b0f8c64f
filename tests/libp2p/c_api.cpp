// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <p2p/p2p.h>

#include <future>

namespace {

struct CRig {
    CRig() { REQUIRE(p2p_peer_open("software", &peer) == P2P_OK); }
    CRig(const CRig&) = delete;
    ~CRig() {
        p2p_ring_close(ring);
        p2p_peer_close(peer);
        CHECK(p2p::Peer::open("software").pins().empty());
    }

    void open_ring(std::uint32_t flags) {
        const p2p_ring_options options{
            .size = sizeof options, .flags = flags | P2P_RING_HOST, .frame_size = 8, .slots = 2};
        REQUIRE(p2p_ring_open(peer, nullptr, &options, &ring) == P2P_OK);
        REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    }

    p2p::SoftwareCard card;
    p2p_peer* peer = nullptr;
    p2p_ring* ring = nullptr;
    p2p_ring_info info{};
    p2p_frame frame{};
};

std::string reason(p2p_status status) {
    return status == P2P_ERROR ? p2p_error_reason() : "no refusal";
}

} // namespace

TEST_CASE_METHOD(CRig, "C: the card's bytes arrive in a pin, and a marker says so") {
    p2p_pin* pin = nullptr;
    p2p_marker* marker = nullptr;
    p2p_pin_info described{};
    void* data = nullptr;
    std::uint64_t word = 0;
    REQUIRE(p2p_pin_host(peer, P2P_CACHED, 100, 0, &pin) == P2P_OK);
    REQUIRE(p2p_pin_describe(pin, &described) == P2P_OK);
    REQUIRE(p2p_pin_map(pin, &data) == P2P_OK);
    REQUIRE(p2p_marker_host(peer, 0xFFFFFFFF, &marker) == P2P_OK);
    REQUIRE(p2p_marker_address(marker, &word) == P2P_OK);
    REQUIRE(described.segment_count == 1);
    CHECK(described.segments[0].size == 100);

    CHECK(p2p_marker_wait(marker, 0x100000000, 1000, P2P_WAIT_ADAPTIVE) == P2P_TIMED_OUT);
    p2p_copy_to_mapping(data, "s...", 4);
    card.write({described.segments[0].address + 1}, std::as_bytes(std::span("ent")));
    card.signal({word}, 0);
    CHECK(p2p_marker_wait(marker, 0x100000000, P2P_FOREVER, P2P_WAIT_SPIN) == P2P_OK);
    std::string text(4, ' ');
    p2p_copy_from_mapping(text.data(), data, 4);
    CHECK(text == "sent");
    CHECK(p2p_marker_advance(marker, 0x100000005) == P2P_OK);
    CHECK(p2p_marker_count(marker, &word) == P2P_OK);
    CHECK(word == 0x100000005);

    CHECK(reason(p2p_marker_wait(marker, 0, 0, 3)) == "bad_argument");
    card.unplug();
    CHECK(reason(p2p_marker_count(marker, &word)) == "peer_gone");
    p2p_marker_close(marker);
    p2p_pin_close(pin);
}

TEST_CASE_METHOD(CRig, "C: a captured frame is held until it is put, once") {
    open_ring(0);
    int fd = -1;
    REQUIRE(p2p_ring_fd(ring, &fd) == P2P_OK);
    CHECK(p2p_ring_next(ring, 0, &frame) == P2P_TIMED_OUT);
    card.write({info.slot_addresses[0]}, std::as_bytes(std::span("frame 0")));
    CHECK(p2p_ring_advance(ring, 2) == P2P_OK);
    CHECK(test::readable(fd, test::patience));
    REQUIRE(p2p_ring_next(ring, P2P_FOREVER, &frame) == P2P_OK);
    CHECK(std::string(static_cast<char*>(frame.data)) == "frame 0");
    CHECK(card.load({info.credit_address}) == 0);
    CHECK(p2p_ring_put(ring, &frame) == P2P_OK);
    CHECK(card.load({info.credit_address}) == 1);
    CHECK(reason(p2p_ring_put(ring, &frame)) == "bad_argument");
    CHECK(reason(p2p_ring_drain(ring, 0)) == "bad_argument");

    CHECK(p2p_ring_next(ring, 0, &frame) == P2P_OK); // still held when the ring closes
    CHECK(p2p_ring_cancel(ring) == P2P_OK);
    CHECK(p2p_ring_next(ring, P2P_FOREVER, &frame) == P2P_CANCELLED);
}

TEST_CASE_METHOD(CRig, "C: a free-running ring reports drops and overwrites") {
    open_ring(P2P_RING_FREE_RUNNING);
    card.signal({info.marker_address}, 6);
    REQUIRE(p2p_ring_next(ring, 0, &frame) == P2P_OK);
    CHECK(frame.dropped_before == 5);
    card.signal({info.marker_address}, 7);
    CHECK(p2p_ring_put(ring, &frame) == P2P_OVERTAKEN);
    REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    CHECK(info.dropped == 5);
    CHECK(info.overwritten == 1);
}

TEST_CASE_METHOD(CRig, "C: playout gives the card what was put") {
    open_ring(P2P_RING_PLAYOUT);
    REQUIRE(p2p_ring_next(ring, 0, &frame) == P2P_OK);
    p2p_copy_to_mapping(frame.data, "frame 0", frame.size);
    CHECK(p2p_ring_put(ring, &frame) == P2P_OK);
    CHECK(card.load({info.credit_address}) == 1);
    std::string text(7, ' ');
    card.read({info.slot_addresses[0]}, std::as_writable_bytes(std::span(text)));
    CHECK(text == "frame 0");
    CHECK(p2p_ring_drain(ring, 0) == P2P_TIMED_OUT);
    card.signal({info.marker_address}, 1);
    CHECK(p2p_ring_drain(ring, 0) == P2P_OK);
}

TEST_CASE_METHOD(CRig, "C: bad arguments give an error of the calling thread, and no handle") {
    p2p_pin* pin = nullptr;
    p2p_ring_options options{.frame_size = 8};
    CHECK(reason(p2p_pin_host(nullptr, P2P_CACHED, 8, 0, &pin)) == "bad_argument");
    CHECK(reason(p2p_pin_host(peer, P2P_CACHED, 8, 0, nullptr)) == "bad_argument");
    CHECK(reason(p2p_pin_host(peer, 3, 8, 0, &pin)) == "bad_argument");
    CHECK(reason(p2p_pin_host(peer, P2P_CACHED, 8, 2, &pin)) == "bad_argument");
    CHECK(reason(p2p_pin_dmabuf(peer, 0, 0, 8, 0, &pin)) == "unsupported");
    CHECK(reason(p2p_ring_open(peer, nullptr, &options, &ring)) == "bad_argument");
    CHECK(reason(p2p_pin_host(peer, P2P_CACHED, 0, 0, &pin)) == "bad_range");
    CHECK_THAT(p2p_error_message(), test::contains("the size is 0: ask for"));
    CHECK(std::async(std::launch::async, [] { return *p2p_error_message(); }).get() == '\0');
    CHECK(pin == nullptr);
    CHECK(ring == nullptr);
    p2p_pin_close(nullptr);
    p2p_pin_abort(nullptr);
    p2p_marker_abort(nullptr);
    p2p_ring_abort(nullptr);
}

TEST_CASE_METHOD(CRig, "C: ring options may be larger than the library's, if the rest is zero") {
    struct {
        p2p_ring_options known{.flags = P2P_RING_HOST, .frame_size = 8, .slots = 3};
        unsigned char later[4096]{};
    } options;
    const auto open = [&](std::size_t size) {
        options.known.size = static_cast<std::uint32_t>(size);
        return p2p_ring_open(peer, nullptr, &options.known, &ring);
    };

    for (const std::size_t size : {0, 47, 4097}) {
        CHECK(reason(open(size)) == "bad_argument");
        CHECK_THAT(p2p_error_message(), test::contains(".size is " + std::to_string(size)));
    }
    options.later[7] = 1;
    CHECK(reason(open(sizeof options.known + 8)) == "bad_argument");
    CHECK_THAT(p2p_error_message(), test::contains("does not know"));
    REQUIRE(open(GENERATE(std::size_t{48}, sizeof(p2p_ring_options) + 7)) == P2P_OK);
    REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    CHECK(info.slots == 3);
}

TEST_CASE("C: the library and its headers give the same version") {
    static_assert(P2P_VERSION > P2P_MAKE_VERSION(0, 1, 255));
    CHECK(p2p_version() == std::to_string(P2P_VERSION_MAJOR) + "." +
                               std::to_string(P2P_VERSION_MINOR) + "." +
                               std::to_string(P2P_VERSION_PATCH));
}
