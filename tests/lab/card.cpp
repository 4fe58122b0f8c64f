// SPDX-License-Identifier: MIT
// The lab's card, whose behaviour other tests rely on.
#include "support/catch.hpp"

#include <labcard.hpp>
#include <p2p/marker.hpp>

#include <algorithm>
#include <cstring>
#include <random>
#include <system_error>
#include <thread>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

using Bytes = std::vector<std::byte>;

Bytes noise(std::size_t size, unsigned seed) {
    std::minstd_rand random(seed);
    Bytes bytes(size);
    for (std::byte& byte : bytes)
        byte = static_cast<std::byte>(random() >> 8U);
    return bytes;
}

bool same(std::span<const std::byte> left, std::span<const std::byte> right) {
    return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size()) == 0;
}

template <typename Call>
int error_of(Call call) {
    try {
        call();
    } catch (const std::system_error& error) {
        return error.code().value();
    }
    return 0;
}

struct Bench {
    p2p::Peer peer = p2p::Peer::open();
    p2p::Gpu gpu = p2p::Gpu::nearest(peer);
    p2p::Pin pin = p2p::Pin::vram(peer, gpu, 4_MiB);
    p2p::Marker marker = p2p::Marker::vram(peer, gpu, 0xfffffffe);
    lab::Card card;
};

} // namespace

TEST_CASE_METHOD(Bench, "the card moves exactly the bytes asked for, both ways", "[card]") {
    const Bytes frame = noise(2_MiB + 777, 1);
    Bytes expected(pin.size(), std::byte{0x33});
    std::copy(expected.begin(), expected.end(), pin.map().begin());
    std::copy(frame.begin(), frame.end(), expected.begin() + 5);
    card.load(frame, 1_KiB);

    card.capture(pin.address() + 5, frame.size(), 1_KiB);
    CHECK(same(pin.map(), expected));
    card.play({pin, 5}, frame.size(), 8_MiB);
    CHECK(same(card.read(frame.size(), 8_MiB), frame));
}

TEST_CASE_METHOD(Bench, "the card refuses what lies outside a pin or its disk", "[card]") {
    CHECK(error_of([&] { card.capture({pin, 1}, pin.size()); }) == ERANGE);
    CHECK(error_of([&] { card.capture(pin.address() + 1, pin.size()); }) != 0);
    CHECK(error_of([&] { card.capture(pin, 512, card.status().disk_size); }) == ENXIO);
    CHECK(error_of([&] { card.start({.slots = {pin}, .frame_size = 100}); }) == EINVAL);
}

TEST_CASE_METHOD(Bench, "the card waits for credits, in RAM or in its window", "[card]") {
    const bool in_window = GENERATE(false, true);
    const p2p::BusAddress window = card.status().window.address;
    const p2p::Pin credit = in_window ? p2p::Pin::window(peer, window, 4, p2p::Caching::uncached)
                                      : p2p::Pin::host(peer, 4);
    auto* word = reinterpret_cast<volatile std::uint32_t*>(credit.map().data());
    const Bytes frames = noise(3 * 4_KiB, 2);
    card.load(frames);
    *word = 0xfffffffe;

    card.start({.slots = {pin, {pin, 4_KiB}},
                .frame_size = 4_KiB,
                .marker = marker.address(),
                .credit = in_window ? lab::Target::window(window) : credit.address(),
                .start = 0xfffffffe,
                .frames = 3});
    REQUIRE(marker.wait(0x100000000, 60s) == p2p::WaitStatus::reached);
    CHECK(marker.wait(0x100000001, 100ms) == p2p::WaitStatus::timed_out);
    CHECK(same(pin.map().first(8_KiB), std::span(frames).first(8_KiB)));

    *word = 0xffffffff;
    card.finish();
    CHECK(marker.word() == 1);
    CHECK(same(pin.map().first(4_KiB), std::span(frames).last(4_KiB)));
    CHECK(same(card.read_window(window, 4), Bytes(4, std::byte{0xff})) == in_window);
}

TEST_CASE_METHOD(Bench, "the card plays out only what it was given credit for", "[card]") {
    const p2p::Pin credit = p2p::Pin::host(peer, 4);
    const Bytes frame = noise(4_KiB, 3);
    card.start({.slots = {pin},
                .frame_size = 4_KiB,
                .credit = credit,
                .frames = 1,
                .disk_offset = 1_MiB,
                .playout = true});
    while (card.status().running && card.status().stalls == 0)
        std::this_thread::yield();
    CHECK(card.status().frames == 0);

    std::copy(frame.begin(), frame.end(), pin.map().begin());
    credit.map()[0] = std::byte{1};
    card.finish();
    CHECK(same(card.read(4_KiB, 1_MiB), frame));
}

TEST_CASE_METHOD(Bench, "the card runs free until gpup2p stops one of its pins", "[card]") {
    const std::uint32_t stops = card.status().stops;
    {
        const p2p::Pin slot = p2p::Pin::vram(peer, gpu, 4_KiB);
        slot.stop_card_on_release();
        card.start({.slots = {slot}, .frame_size = 4_KiB});
        p2p::Pin::host(peer, 4_KiB).stop_card_on_release();
        CHECK(card.status().running);
    }
    CHECK_FALSE(card.status().running);
    CHECK(card.status().stops == stops + 2);
}

TEST_CASE_METHOD(Bench, "a driver can read a credit only in host memory, and write only a marker") {
    const auto credit = p2p::Pin::host(peer, 8);
    const auto stream = [&](p2p::BusAddress marker_address, p2p::BusAddress credit_address) {
        card.start({.slots = {pin.address()},
                    .frame_size = 4_KiB,
                    .marker = marker_address,
                    .credit = credit_address,
                    .start = 0xfffffffe,
                    .frames = 2,
                    .by_driver = true});
        return error_of([&] { card.finish(); });
    };
    CHECK(stream(pin.address(), credit.address()) == EINVAL);
    CHECK(stream(marker.address(), pin.address()) == EINVAL);
    CHECK(marker.word() == 0xffffffff);
    std::memset(credit.map().data() + 4, 0xff, 4);
    CHECK(stream(marker.address(), credit.address() + 4) == 0);
    CHECK(marker.word() == 0);
}
