// SPDX-License-Identifier: MIT
// What a ring on the host makes of the card's records.
#include "rig.hpp"

#include <random>

using p2p::FrameRing;

namespace {

struct Recorder : test::Rig {
    void send(const p2p::Ring& ring, const p2p_record& record) {
        card.write(ring.record_address() + sizeof record * (done % ring.slot_addresses().size()),
                   std::as_bytes(std::span(&record, 1)));
        capture(ring);
    }
};

} // namespace

TEST_CASE_METHOD(Recorder, "every frame that the card or the ring loses is counted once") {
    const auto flow = GENERATE(p2p::Flow::credits, p2p::Flow::free_running);
    auto ring = FrameRing::host(peer, {.frame_size = 8, .flow = flow});
    std::minstd_rand random(7);
    const std::uint64_t first = GENERATE(0U, 5000U);
    send(ring, {.sequence = first});
    CHECK(ring.next(0ms).value().dropped_before() == 0);

    std::uint64_t sequence = first;
    std::uint64_t last = first;
    for (int round = 0; round < 200; ++round) {
        for (auto burst = 1 + random() % (flow == p2p::Flow::credits ? 4 : 9); burst != 0; --burst)
            send(ring, {.sequence = sequence += 1 + (random() % 3 == 0 ? random() % 5 : 0)});
        while (const auto frame = ring.next(0ms)) {
            REQUIRE(frame->sequence() == frame->record().sequence);
            REQUIRE(frame->dropped_before() == frame->sequence() - last - 1);
            last = frame->sequence();
        }
    }
    CHECK(last == sequence);
    CHECK(ring.counts().dropped > 0);
    CHECK(ring.counts().delivered + ring.counts().dropped == sequence - first + 1);
}

TEST_CASE_METHOD(Recorder, "a card that starts its count again has lost nothing") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    for (const std::uint64_t sequence : {70, 71, 1, 2}) {
        send(ring, {.sequence = sequence});
        CHECK(ring.next(0ms).value().sequence() == sequence);
    }
    CHECK(ring.counts().dropped == 0);
}

TEST_CASE_METHOD(Recorder, "a short or damaged frame says so") {
    const auto [length, flags, expected, damaged] =
        GENERATE(table<std::uint32_t, std::uint32_t, std::uint64_t, bool>(
            {{0, 0, 100, false},
             {40, 0, 40, false},
             {100, P2P_RECORD_NEW_FORMAT, 100, false},
             {101, 0, 100, true},
             {40, P2P_RECORD_ERROR, 40, true},
             {100, P2P_RECORD_TRUNCATED, 100, true}}));
    auto ring = FrameRing::host(peer, {.frame_size = 100});
    send(ring, {.length = length, .flags = flags});
    const auto frame = ring.next(0ms).value();
    CHECK(frame.length() == expected);
    CHECK(frame.damaged() == damaged);
    CHECK(ring.counts().damaged == (damaged ? 1 : 0));
}
