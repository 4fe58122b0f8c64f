// SPDX-License-Identifier: MIT
// How a ring's slots lie in memory that the card reaches by DMA.
#include "rig.hpp"
#include "support/errors.hpp"

#include <algorithm>

using p2p::FrameRing;
using p2p::SlotLayout;
using p2p::StreamMemory;
using test::Lab;

TEST_CASE_METHOD(Lab, "a batch crosses the end of a ring of many slots, with its records") {
    const StreamMemory memory = GENERATE(StreamMemory::vram, StreamMemory::host);
    constexpr std::uint32_t slots = 3000;
    const auto source = test::noise(16_KiB, 11);
    FrameRing ring(peer, gpu, {.frame_size = 4_KiB, .slots = slots, .memory = memory});
    const auto running = ring.start([](const p2p::Ring&) {}, [] {});

    // Without an IOMMU, system RAM is contiguous for at most 4 MiB.
    const bool is_split = memory == StreamMemory::host && !peer.info().translated;
    const std::vector<p2p::PinInfo> pins = peer.pins();
    CHECK(pins.size() == (is_split ? 6 : 4));
    CHECK(std::ranges::count(pins, p2p::Placement::vram, &p2p::PinInfo::placement) ==
          (memory == StreamMemory::vram ? 3 : 0));

    card.signal(ring.marker_address(), slots - 2);
    REQUIRE(ring.next({.frames = slots - 2}, test::patience));
    card.load(source);
    for (std::uint32_t n = 0; n < 4; ++n)
        card.capture(ring.slot_addresses()[(slots - 2 + n) % slots], 4_KiB, n * 4_KiB);
    std::array<p2p_record, 16> records = {};
    records.back().user = 7;
    card.load(std::as_bytes(std::span(records)));
    card.capture(ring.record_address() + (slots - 16) * sizeof(p2p_record), sizeof records);
    card.signal(ring.marker_address(), slots + 2);

    const p2p::Frame batch = ring.next({.frames = 4}, test::patience).value();
    CHECK(test::same(batch.data(), source));
    CHECK(batch.record(1).user == 7);
    CHECK(batch.record(2).user == 0);
}

TEST_CASE_METHOD(Lab, "a slot that shares its buffer is not exported as if it began that") {
    const FrameRing ring(peer, gpu, {.frame_size = 8_KiB, .layout = SlotLayout::one_range});
    const auto source = test::noise(8_KiB, 12);
    card.load(source);
    card.capture(ring.slot_addresses()[2], 8_KiB);
    CHECK(ring.pins()[2].info().placement == p2p::Placement::vram);
    CHECK(test::same(ring.pins()[2].map(), source));
    CHECK_REFUSED(not_dmabuf, ring.pins()[2].export_dmabuf());
}
