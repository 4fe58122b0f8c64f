// SPDX-License-Identifier: MIT
// Restarting a ring, its records, and the checks of what it is given.
#include "rig.hpp"
#include "support/errors.hpp"

using namespace test;
using namespace p2p::literals;

TEST_CASE_METHOD(Rig, "after a reset, a card that counts from the start again loses no frame") {
    start = GENERATE(0U, 0xFFFF'FFFEU);
    auto ring = p2p::FrameRing::host(peer, {.frame_size = 4_KiB, .slots = 4, .start = start});
    const std::vector addresses = ring.slot_addresses();
    int stops = 0;
    for (int round = 0; round < 3; ++round) {
        const auto running = ring.start([](const p2p::Ring&) {}, [&] { ++stops; });
        CHECK_FALSE(ring.next(0s));
        for (done = 0; done < 6;) {
            capture(ring);
            const p2p::Frame frame = ring.next(patience).value();
            CHECK(frame.number() == done - 1);
            CHECK(first_word(frame.data()) == done - 1);
            CHECK_REFUSED(bad_argument, ring.reset());
        }
        capture(ring); // is never delivered
        ring.cancel();
        ring.reset();
        CHECK(stops == round + 1);
        CHECK(credit(ring) == 0);
        CHECK(ring.counts().delivered == 0);
        CHECK_FALSE(readable(ring.fd()));
    }
    CHECK(ring.slot_addresses() == addresses);
}

TEST_CASE_METHOD(Rig, "a ring whose card did not stop is not reset") {
    const auto ring = p2p::FrameRing::host(peer, {.frame_size = 4_KiB});
    const auto running = ring.start([](const p2p::Ring&) {}, [] { return false; });
    CHECK_REFUSED(peer_stopped, ring.reset());
}

TEST_CASE_METHOD(Rig, "each frame has the record that the card wrote for its slot") {
    const std::uint32_t slots = GENERATE(P2P_RECORD_SLOTS, P2P_RECORD_SLOTS + 1, 150);
    auto ring = p2p::FrameRing::host(peer, {.frame_size = 4_KiB, .slots = slots});
    CHECK((ring.record_address() == ring.marker_address() + P2P_RECORD_OFFSET) ==
          (slots <= P2P_RECORD_SLOTS));
    while (done < 200) {
        const p2p_record sent = {3 * done, 1000 + done, unsigned(done), P2P_RECORD_ERROR, ~done};
        card.write(ring.record_address() + done % slots * sizeof sent,
                   std::as_bytes(std::span(&sent, 1)));
        capture(ring);
        const p2p_record seen = ring.next(patience).value().record();
        CHECK(std::memcmp(&seen, &sent, sizeof seen) == 0);
    }
    ring.reset();
    done = 0;
    capture(ring);
    CHECK(ring.next(patience).value().record().user == 0);
}

TEST_CASE_METHOD(Rig, "a slot that is not pinned is refused by name") {
    std::optional pin = p2p::Pin::host(peer, 8_KiB);
    const p2p::BusAddress address = pin->address();
    const auto open = [&](p2p::BusAddress slot) {
        return p2p::FrameRing(peer, p2p::Marker::host(peer), std::vector<p2p::Slot>{{slot}});
    };
    CHECK_REFUSED(none, open(address + 4_KiB));
    CHECK_REFUSED(not_pinned, open(address + 8_KiB));
    CHECK_REFUSED(not_pinned, open({0}));
    pin.reset();
    CHECK_REFUSED(not_pinned, open(address));
}

TEST_CASE_METHOD(Rig, "a marker beyond the credits is refused by name") {
    auto capturing = p2p::FrameRing::host(peer, {.frame_size = 1, .slots = 4});
    card.signal(capturing.marker_address(), GENERATE(5U, 0x0100'0000U));
    CHECK_REFUSED(bad_marker, capturing.next(patience));
    CHECK(credit(capturing) == 0);
}
