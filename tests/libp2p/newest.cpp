// SPDX-License-Identifier: MIT
#include "rig.hpp"

using namespace test;
using p2p::FrameRing;
using p2p::Keep;

TEST_CASE_METHOD(Rig, "the card passes the newest frame, which stays as it was") {
    const std::uint32_t slots = GENERATE(2U, 4U, 100U);
    start = 0xFFFF'FFF0;
    auto ring = FrameRing::host(
        peer, {.frame_size = 8, .slots = slots, .start = start, .keep = Keep::newest});
    const auto send = [&](int frames) {
        for (; frames != 0; --frames) {
            REQUIRE(eventually([&] { return done - credit(ring) < slots; }));
            const p2p_record record = {.user = done};
            card.write(ring.record_address() + done % slots * sizeof record,
                       std::as_bytes(std::span(&record, 1)));
            capture(ring);
        }
    };
    CHECK_FALSE(ring.next(0s));
    send(3);
    const p2p::Frame first = ring.next().value();
    CHECK_FALSE(ring.next(0s));
    send(120);
    const p2p::Frame second = ring.next().value();
    send(101);

    CHECK(std::pair(first.number(), first.dropped_before()) == std::pair(2UL, 2UL));
    CHECK(std::pair(second.number(), second.dropped_before()) == std::pair(122UL, 119UL));
    for (const p2p::Frame* frame : {&first, &second}) {
        CHECK(first_word(frame->data()) == frame->number());
        CHECK(frame->record().user == frame->number());
        CHECK_FALSE(frame->overwritten());
    }
    CHECK(ring.counts().delivered == 2);
    CHECK(ring.counts().dropped == 121);
}

TEST_CASE_METHOD(Rig, "the newest frame of a free-running card stays as it was") {
    auto ring = FrameRing::host(
        peer, {.frame_size = 8, .flow = p2p::Flow::free_running, .keep = Keep::newest});
    capture(ring, 2);
    std::optional frame = ring.next();
    capture(ring, 20);
    CHECK(first_word(frame.value().data()) == 1);
    CHECK_FALSE(frame.value().overwritten());
    frame.reset();
    CHECK(ring.counts().overwritten == 0);
}

TEST_CASE_METHOD(Rig, "a ring that keeps the newest frame fails and starts again like any other") {
    auto ring = FrameRing::host(peer, {.frame_size = 8, .keep = Keep::newest});
    card.signal(ring.marker_address(), 5);
    CHECK(error_code_of([&] { static_cast<void>(ring.next()); }) == "bad_marker");
    CHECK(credit(ring) == 0);
    ring.reset();
    capture(ring, 4);
    CHECK(eventually([&] { return credit(ring) == 3; }));
    CHECK(ring.next().value().number() == 3);
    card.unplug();
    CHECK(error_code_of([&] { static_cast<void>(ring.next()); }) == "peer_gone");
}

TEST_CASE_METHOD(Rig, "only a capture ring of several slots keeps the newest frame, singly") {
    CHECK(error_code_of([&] {
              FrameRing::host(peer, {.frame_size = 8, .slots = 1, .keep = Keep::newest});
          }) == "bad_argument");
    CHECK(error_code_of([&] {
              p2p::PlayoutRing::host(peer, {.frame_size = 8, .keep = Keep::newest});
          }) == "bad_argument");
    auto ring = FrameRing::host(peer, {.frame_size = 8, .keep = Keep::newest});
    CHECK(error_code_of([&] { static_cast<void>(ring.next({.frames = 2})); }) == "bad_argument");
}
