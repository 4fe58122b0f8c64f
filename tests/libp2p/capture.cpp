// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <p2p/p2p.h>

#include <future>
#include <thread>

using p2p::Flow;
using p2p::FrameRing;
using test::Rig;

TEST_CASE_METHOD(Rig, "frames arrive in order with their bytes, from any first marker value") {
    start = GENERATE(0U, 1U, 0x12346U, 0x90000000U, 0xFFFFFFFDU);
    auto ring = FrameRing::host(peer, {.frame_size = 100, .slots = 3, .start = start});
    for (std::uint64_t number = 0; number < 10; ++number) {
        CHECK_FALSE(ring.next(0ms));
        CHECK(credit(ring) == number);
        capture(ring);
        const auto frame = ring.next(0ms).value();
        CHECK(frame.number() == number);
        CHECK(frame.slot() == number % 3);
        CHECK(frame.data().size() == 100);
        CHECK(test::first_word(frame.data()) == number);
        CHECK(credit(ring) == number);
    }
}

TEST_CASE_METHOD(Rig, "credit never passes the oldest frame that is held") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    capture(ring, 4);
    auto first = ring.next(0ms);
    auto second = ring.next(0ms);
    auto third = ring.next(0ms);
    second.reset();
    CHECK(credit(ring) == 0);
    CHECK_FALSE(first->overwritten());
    *first = ring.next(0ms).value();
    CHECK(first->number() == 3);
    CHECK(credit(ring) == 2);
    third.reset();
    CHECK(credit(ring) == 3);
}

TEST_CASE_METHOD(Rig, "credits go to a register in the card's window, and only there") {
    const p2p::Segment window = card.add_window(4096);
    auto ring = FrameRing::host(peer, {.frame_size = 8, .credit_register = window.address + 64});
    capture(ring);
    CHECK(ring.next(0ms));
    CHECK(card.load(window.address + 64) == 1);
    CHECK(card.load(window.address + 60) == 0);
    CHECK(card.load(window.address + 68) == 0);
}

TEST_CASE_METHOD(Rig, "a frame that outlives its ring gives the next ring's card no credit") {
    const p2p::RingOptions options = {.frame_size = 8,
                                      .credit_register = card.add_window(4096).address};
    std::optional<p2p::Frame> old;
    {
        auto first = FrameRing::host(peer, options);
        capture(first);
        old = first.next(0ms).value();
    }
    const auto second = FrameRing::host(peer, options);
    old.reset();
    CHECK(card.load(*options.credit_register) == 0);
}

TEST_CASE_METHOD(Rig, "a copy from a revoked frame or pin fails, and one from elsewhere does not") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    const auto pin = p2p::Pin::host(peer, 8192);
    capture(ring);
    const auto frame = ring.next(0ms).value();
    std::array<std::byte, 8> plain = {};
    const auto copy_of = [](std::span<const std::byte> from) {
        std::array<std::byte, 8> to = {};
        return test::error_code_of([&] { p2p::copy_from_mapping(to, from); });
    };
    CHECK(copy_of(frame.data()) == "no error");
    card.unplug();
    CHECK(copy_of(frame.data()) == "peer_gone");
    CHECK(copy_of(pin.map().last(8)) == "peer_gone");
    CHECK(p2p_copy_from_mapping(plain.data(), pin.map().data(), 8) == P2P_ERROR);
    CHECK(copy_of(plain) == "no error");
}

TEST_CASE_METHOD(Rig, "a frame is overwritten from the moment the card may begin its slot") {
    const std::uint32_t in_flight = GENERATE(1U, 2U);
    auto ring = FrameRing::host(
        peer, {.frame_size = 8, .flow = Flow::free_running, .in_flight = in_flight});
    capture(ring);
    auto frame = ring.next(0ms);
    capture(ring, 3 - in_flight);
    CHECK_FALSE(frame->overwritten());
    capture(ring);
    CHECK(frame->overwritten());
    frame.reset();
    CHECK(ring.counts().overwritten == 1);
}

TEST_CASE_METHOD(Rig, "an overtaken reader gets the newest frame and the count of those lost") {
    auto ring = FrameRing::host(peer, {.frame_size = 8, .flow = Flow::free_running});
    capture(ring, 3);
    CHECK(ring.next(0ms)->number() == 0);
    capture(ring, 8);
    const auto frame = ring.next(0ms).value();
    CHECK(test::first_word(frame.data()) == 10);
    CHECK(frame.dropped_before() == 9);
    CHECK(ring.counts().dropped == 9);
    CHECK(ring.counts().delivered == 2);
}

TEST_CASE_METHOD(Rig, "a frame's time is when the host first saw it") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    capture(ring, 2);
    const auto before = std::chrono::steady_clock::now();
    const auto first = ring.next(0ms)->time();
    std::this_thread::sleep_for(1ms);
    capture(ring);
    CHECK(first >= before);
    CHECK(ring.next(0ms)->time() == first);
    CHECK(ring.next(0ms)->time() >= first + 1ms);
}

TEST_CASE_METHOD(Rig, "the host advances the ring for a card that writes no marker") {
    auto ring = FrameRing::host(peer, {.frame_size = 8, .start = 0xFFFFFFFF});
    auto waiter = std::async([&] { return ring.next(test::patience).value().number(); });
    ring.advance(2);
    ring.advance(1);
    CHECK(waiter.get() == 0);
    CHECK(ring.marker().word() == 1);
    CHECK(ring.next(0ms));
    CHECK_FALSE(ring.next(0ms));
}

TEST_CASE_METHOD(Rig, "the slots can be the application's own buffers") {
    const auto pin = p2p::Pin::host(peer, 8192);
    FrameRing ring(peer, p2p::Marker::host(peer, start = 77),
                   {{pin.address() + 4096}, {pin.address(), pin.map().first(8)}});
    capture(ring, 2);
    CHECK(ring.next(0ms)->data().empty());
    CHECK(test::first_word(ring.next(0ms)->data()) == 1);
    CHECK(ring.pins().empty());
}

TEST_CASE_METHOD(Rig, "cancel ends a wait under every policy, and all later ones") {
    using p2p::WaitPolicy;
    const auto policy = GENERATE(WaitPolicy::adaptive, WaitPolicy::spin, WaitPolicy::interrupt);
    auto ring = FrameRing::host(peer, {.frame_size = 8, .policy = policy});
    auto waiter = std::async([&] { return ring.next().has_value(); });
    CHECK(waiter.wait_for(20ms) == std::future_status::timeout);
    ring.cancel();
    CHECK_FALSE(waiter.get());
    CHECK(ring.cancelled());
    capture(ring);
    CHECK_FALSE(ring.next());
}

TEST_CASE_METHOD(Rig, "the fd is readable exactly while next would not wait") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    CHECK_FALSE(test::readable(ring.fd(), 5ms));
    capture(ring, 2);
    for (int i = 0; i < 2; ++i) {
        CHECK(test::readable(ring.fd(), test::patience));
        CHECK(ring.next(0ms));
    }
    CHECK_FALSE(test::readable(ring.fd(), 5ms));
    ring.cancel();
    CHECK(test::readable(ring.fd(), test::patience));
}

TEST_CASE_METHOD(Rig, "a lost card fails the wait, and a held frame ends quietly") {
    auto ring = FrameRing::host(peer, {.frame_size = 8});
    capture(ring);
    auto frame = ring.next(0ms);
    auto waiter = std::async([&] { return test::error_code_of([&] { (void)ring.next(); }); });
    card.unplug();
    CHECK(waiter.get() == "peer_gone");
    frame.reset();
    CHECK(ring.counts().overwritten == 1);
}

TEST_CASE_METHOD(Rig, "a frame keeps its memory after the ring ends") {
    std::optional<p2p::Frame> frame;
    {
        auto ring = FrameRing::host(peer, {.frame_size = 8});
        capture(ring, 2);
        CHECK(ring.next(0ms));
        frame = ring.next(0ms);
    }
    CHECK(test::first_word(frame->data()) == 1);
    frame.reset();
    CHECK(peer.pins().empty());
}

TEST_CASE_METHOD(Rig, "an impossible ring is refused, and leaves no pin") {
    const auto error_code_of = [&](const p2p::RingOptions& options) {
        return test::error_code_of([&] { FrameRing::host(peer, options); });
    };
    CHECK(error_code_of({.frame_size = 0}) == "bad_range");
    CHECK(error_code_of({.frame_size = 8, .slots = 0}) == "bad_argument");
    CHECK(error_code_of({.frame_size = 8, .slots = 65537}) == "bad_argument");
    CHECK(error_code_of({.frame_size = 8, .slots = 1, .flow = Flow::free_running}) ==
          "bad_argument");
    CHECK(error_code_of({.frame_size = 8, .credit_register = p2p::BusAddress{2}}) ==
          "bad_argument");
    CHECK(error_code_of({.frame_size = 8, .credit_register = p2p::BusAddress{4}}) == "no_window");
    CHECK(peer.pins().empty());
}
