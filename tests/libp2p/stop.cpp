// SPDX-License-Identifier: MIT
// When a stop function is called. tests/libp2p/endings shows what that does to a real card.
#include "rig.hpp"

using namespace p2p;
using namespace test;

namespace {

struct Stopping : Rig {
    FrameRing make_ring() { return FrameRing::host(peer, {.frame_size = 4096, .slots = 4}); }

    /// Returns a stop function that counts the calls at which `address` is still pinned.
    auto counting(BusAddress address) {
        return [this, address] {
            calls += error_code_of([&] { (void)card.load(address); }) == "no error" ? 1 : 100;
        };
    }

    static void no_start(const Ring& /*ring*/) {}
    int calls = 0;
};

} // namespace

TEST_CASE_METHOD(Stopping, "a guard keeps its pins until it has stopped the card") {
    auto pin = std::make_optional(Pin::host(peer, 4096));
    const BusAddress address = pin->address();
    {
        const StopGuard guard({*pin}, counting(address));
        pin.reset();
        CHECK(calls == 0);
    }
    CHECK(calls == 1);
    CHECK(error_code_of([&] { (void)card.load(address); }) != "no error");
}

TEST_CASE_METHOD(Stopping, "a ring calls its stop function once, whichever part ends first") {
    auto ring = std::make_optional(make_ring());
    auto guard = std::make_optional(ring->start(no_start, counting(ring->marker_address())));
    capture(*ring);
    auto frame = ring->next(patience);
    REQUIRE(frame);
    if (GENERATE(true, false))
        ring.reset();
    else
        guard.reset();
    CHECK(calls == 1);
    ring.reset();
    guard.reset();
    frame.reset();
    CHECK(calls == 1);
}

TEST_CASE_METHOD(Stopping, "a start function that throws is followed by the stop function") {
    const auto ring = make_ring();
    const auto fail = [](const Ring& /*ring*/) { throw std::runtime_error("half started"); };
    CHECK_THROWS_WITH(ring.start(fail, counting(ring.marker_address())), "half started");
    CHECK(calls == 1);
}

TEST_CASE_METHOD(Stopping, "a ring can be started again only after it has been stopped") {
    const auto ring = make_ring();
    const auto first = ring.start(no_start, counting(ring.marker_address()));
    CHECK(error_code_of([&] { (void)ring.start(no_start, [] {}); }) == "bad_argument");
    CHECK(first.stop());
    CHECK(ring.start(no_start, counting(ring.marker_address())).stop());
    CHECK(calls == 2);
}

TEST_CASE_METHOD(Stopping, "stop() reports a failure, and the destructor does not") {
    const auto pin = Pin::host(peer, 4096);
    const auto fail = []() -> bool { throw std::runtime_error("stuck"); };
    CHECK_FALSE(StopGuard({pin}, [] { return false; }).stop());
    CHECK_THROWS_WITH(StopGuard({pin}, fail).stop(), "stuck");
    CHECK_NOTHROW(StopGuard({pin}, fail));
    CHECK(error_code_of([] { (void)StopGuard({}, [] {}); }) == "bad_argument");
}

TEST_CASE_METHOD(Stopping, "a ring counts on from just below 2^64") {
    start = UINT64_MAX - 2;
    auto ring = FrameRing::host(peer, {.frame_size = 4096, .slots = 2, .start = start});
    for (std::uint64_t number = 0; number < 8; ++number) {
        capture(ring);
        const auto frame = ring.next(1s);
        REQUIRE(frame);
        CHECK(first_word(frame->data()) == number);
    }
}
