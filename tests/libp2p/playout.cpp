// SPDX-License-Identifier: MIT
#include "rig.hpp"

using p2p::PlayoutRing;
using test::Rig;

namespace {

bool fill(PlayoutRing& ring, const p2p::BlankFrame& frame) {
    p2p::copy_to_mapping(frame.data, std::as_bytes(std::span(&frame.number, 1)));
    return ring.submit(frame);
}

} // namespace

TEST_CASE_METHOD(Rig, "playout hands out a slot only once the card has read it") {
    start = GENERATE(0U, 0xFFFFFFFBU);
    auto ring = PlayoutRing::host(peer, {.frame_size = 8, .slots = 3, .start = start});
    for (int i = 0; i < 3; ++i)
        CHECK(fill(ring, ring.next(0ms).value()));
    for (std::uint64_t number = 0; number < 10; ++number) {
        CHECK(credit(ring) == number + 3);
        CHECK_FALSE(ring.next(0ms));
        CHECK_FALSE(test::readable(ring.fd()));
        CHECK(play(ring) == number);
        CHECK(test::readable(ring.fd(), test::patience));
        CHECK(fill(ring, ring.next(0ms).value()));
    }
    for (int i = 0; i < 3; ++i) {
        CHECK(ring.drain(0ms) == p2p::WaitStatus::timed_out);
        play(ring);
    }
    CHECK(ring.drain(0ms) == p2p::WaitStatus::reached);
    CHECK(ring.underruns() == 0);
}

TEST_CASE_METHOD(Rig, "playout refuses a frame out of order, or twice") {
    auto ring = PlayoutRing::host(peer, {.frame_size = 8});
    const auto first = ring.next(0ms).value();
    const auto second = ring.next(0ms).value();
    CHECK(test::error_code_of([&] { ring.submit(second); }) == "bad_argument");
    CHECK(credit(ring) == 0);
    CHECK(ring.submit(first));
    CHECK(test::error_code_of([&] { ring.submit(first); }) == "bad_argument");
    CHECK(credit(ring) == 1);
}

TEST_CASE_METHOD(Rig, "playout counts each frame that a free-running card began too early") {
    auto ring = PlayoutRing::host(peer, {.frame_size = 8, .flow = p2p::Flow::free_running});
    CHECK(fill(ring, ring.next(0ms).value()));
    const auto late = ring.next(0ms).value();
    for (int i = 0; i < 5; ++i)
        play(ring);
    CHECK_FALSE(fill(ring, late));
    const auto frame = ring.next(0ms).value();
    CHECK(frame.number == 6);
    CHECK(fill(ring, frame));
    CHECK(ring.underruns() == 5);
    play(ring);
    CHECK(play(ring) == 6);
}
