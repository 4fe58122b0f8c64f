// SPDX-License-Identifier: MIT
// Tests that a translating IOMMU blocks a write that is late or that overruns its buffer.
#include "buffer.hpp"
#include "edu.hpp"
#include "support/catch.hpp"

#include <set>

using namespace p2p;
using namespace test;

TEST_CASE_METHOD(Rig, "a late write reaches none of the pins that were made since",
                 "[translated][routes]") {
    const Route route = GENERATE(from_range(routes()));
    const bool host = GENERATE(true, false);
    CAPTURE(to_string(route), host);
    const Buffer buffer(8 * 64_KiB);
    const auto make = [&](std::uint64_t part) {
        return host ? Pin::host(peer, 64_KiB)
                    : Pin::vram(peer, buffer.at(part * 64_KiB), 64_KiB, {.route = route});
    };
    const BusAddress old = make(0).address();
    if (host)
        free_kept();
    std::vector<Pin> next;
    for (int n = 0; n < 8; ++n)
        std::ranges::fill(next.emplace_back(make(n)).map(), std::byte{0x11});

    const Restore faults = allow_faults();
    send(lab::Target::raw(old), filled(64_KiB, 0xEE));
    for (const Pin& pin : next)
        CHECK(compare(pin.map(), filled(64_KiB, 0x11)) == "same");
}

TEST_CASE_METHOD(Rig, "a write just before or after a pin reaches no other pin", "[translated]") {
    std::vector<Pin> pins;
    for (int n = 0; n < 8; ++n) {
        pins.push_back(n < 4 ? Pin::host(peer, 4_KiB) : vram(4_KiB));
        std::ranges::fill(pins.back().map(), std::byte{0x11});
    }
    const Restore faults = allow_faults();
    card.load(filled(4_KiB, 0xEE));
    for (const Pin& pin : std::span(pins).subspan(1)) {
        card.capture(lab::Target::raw(pin.address() + 4_KiB), 4_KiB);
        card.capture(lab::Target::raw({pin.address().value - 4_KiB}), 4_KiB);
    }
    for (const Pin& pin : pins)
        CHECK(compare(pin.map(), filled(4_KiB, 0x11)) == "same");
}

TEST_CASE("addresses are reused only when a narrow card has run out of others",
          "[translated][exhausts]") {
    const Restore enabled = enable_edu({.dma_bits = 24});
    const auto peer = Peer::open(env("LAB_EDU"));
    std::set<std::uint64_t> seen;
    std::size_t first_reuse = 0;
    for (std::size_t n = 0; n < 300; ++n) {
        if (!seen.insert(Pin::host(peer, 60_KiB).address().value).second && first_reuse == 0)
            first_reuse = n;
    }
    // 16 MiB has room for 256 of these. Some of it is left for the card's driver.
    CHECK(first_reuse >= 128);
    CHECK(*seen.rbegin() < 16_MiB);
    CHECK(Pin::host(peer, 4_MiB).address().value < 16_MiB);
}
