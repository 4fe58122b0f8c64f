// SPDX-License-Identifier: MIT
// Batches on the CPU, and how a ring's slots are allocated.
#include "rig.hpp"

#include <p2p/internal/ring_core.hpp>
#include <p2p/p2p.h>

#include <deque>
#include <random>

using namespace test;
using namespace p2p::literals;
using p2p::Batch;
using p2p::FrameRing;

namespace {

std::vector<std::byte> contents(std::uint64_t first, std::uint32_t frames, std::size_t size) {
    std::vector<std::byte> bytes;
    for (std::uint64_t frame = first; frame < first + frames; ++frame) {
        for (std::size_t i = 0; i < size; ++i)
            bytes.push_back(std::byte(frame * 31 + i + i / 251));
    }
    return bytes;
}

bool is_right(const p2p::Frame& batch, std::size_t size) {
    return std::ranges::equal(batch.data(), contents(batch.number(), batch.frames(), size));
}

struct BatchRig : Rig {
    void send(const p2p::Ring& ring, std::size_t size, const p2p_record& record = {}) {
        card.write(slot(ring), contents(done, 1, size));
        card.write(ring.record_address() + done % ring.slot_addresses().size() * sizeof record,
                   std::as_bytes(std::span(&record, 1)));
        finish(ring);
    }
};

} // namespace

TEST_CASE_METHOD(BatchRig, "random batches are right for as long as they are held") {
    std::mt19937 random(GENERATE(range(0U, 24U)));
    const auto below = [&](std::uint32_t limit) { return std::uint32_t(random() % limit); };
    const std::size_t size = std::array{1U, 1000U, 4096U, 8192U}.at(below(4));
    const std::uint32_t slots = 2 + below(20);
    start = 0xFFFF'FF80;
    auto ring = FrameRing::host(
        peer, {.frame_size = size,
               .slots = slots,
               .start = start,
               .layout = below(4) == 0 ? p2p::SlotLayout::separate : p2p::SlotLayout::one_range});
    std::deque<p2p::Frame> held;
    std::uint64_t next = 0;
    std::uint32_t kept = 0;
    for (int turn = 0; turn < 150; ++turn) {
        while (std::uint32_t(done) - credit(ring) < slots)
            send(ring, size);
        REQUIRE(
            std::ranges::all_of(held, [&](const auto& batch) { return is_right(batch, size); }));
        const std::uint32_t frames = 1 + below(slots);
        const std::uint32_t overlap = below(2) == 0 ? frames - 1 : below(frames);
        kept = std::min(kept, overlap);
        std::optional batch = ring.next({frames, overlap}, 0s);
        REQUIRE(batch.has_value() == (next - kept + frames <= done));
        if (batch) {
            REQUIRE(batch->number() == next - kept);
            REQUIRE(batch->length() == frames * size);
            next = batch->number() + frames;
            kept = overlap;
            held.push_back(*std::move(batch));
        }
        while (!held.empty() && below(3) != 0)
            held.erase(held.begin() + below(std::uint32_t(held.size())));
        REQUIRE(credit(ring) == std::min(held.empty() ? next : held.front().number(), next - kept));
    }
    CHECK(ring.counts().delivered == next);
}

TEST_CASE_METHOD(BatchRig, "a batch within the ring is the slots themselves") {
    auto ring = FrameRing::host(peer, {.frame_size = 4_KiB, .slots = 8});
    capture(ring, 7);
    static_cast<void>(ring.next({4, 1}).value());
    const p2p::Frame batch = ring.next({4, 1}).value();
    CHECK(batch.data().data() == ring.pins()[3].map().data());
    CHECK(ring.pins()[3].address() == ring.slot_addresses()[0] + 12_KiB);
    CHECK(ring.pins()[3].size() == 4_KiB);
}

TEST_CASE_METHOD(BatchRig, "a batch reports what any of its frames does, and counts it once") {
    auto ring = FrameRing::host(peer, {.frame_size = 100, .slots = 9});
    send(ring, 100, {.sequence = 5});
    send(ring, 100, {.sequence = 8});
    send(ring, 100, {.sequence = 9, .length = 60, .flags = P2P_RECORD_ERROR});
    for (const std::uint64_t sequence : {10, 12, 13, 14})
        send(ring, 100, {.sequence = sequence});
    using Seen = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, bool, std::uint64_t>;
    const auto next = [&] {
        const p2p::Frame batch = ring.next({3, 2}).value();
        CHECK(error_code_of([&] { static_cast<void>(batch.record(3)); }) == "bad_argument");
        return Seen(batch.sequence(), batch.dropped_before(), batch.length(), batch.damaged(),
                    batch.record(2).sequence);
    };
    CHECK(next() == Seen(5, 2, 260, true, 9));
    CHECK(next() == Seen(8, 0, 260, true, 10));
    CHECK(next() == Seen(9, 1, 260, true, 12));
    CHECK(next() == Seen(10, 0, 300, false, 13));
    CHECK(next() == Seen(12, 0, 300, false, 14));
    CHECK(ring.counts().dropped == 3);
    CHECK(ring.counts().damaged == 1);
}

TEST_CASE_METHOD(BatchRig, "a free-running card that breaks the overlap is reported") {
    auto ring =
        FrameRing::host(peer, {.frame_size = 8, .slots = 7, .flow = p2p::Flow::free_running});
    for (int n = 0; n < 4; ++n)
        send(ring, 8);
    static_cast<void>(ring.next({4, 2}).value());
    for (int n = 0; n < 5; ++n)
        send(ring, 8);
    const p2p::Frame batch = ring.next({4, 2}).value();
    CHECK(batch.number() == 5);
    CHECK(batch.dropped_before() == 1);
    CHECK(is_right(batch, 8));
    CHECK(error_code_of([&] { static_cast<void>(ring.next({4, 3})); }) == "bad_argument");
}

TEST_CASE_METHOD(BatchRig, "a batch that cannot exist is refused with its cause") {
    auto ring = FrameRing::host(peer, {.frame_size = 8, .slots = 4});
    const auto [batch, cause] =
        GENERATE(table<Batch, std::string>({{{0, 0}, "no new frame"},
                                            {{1, 1}, "no new frame"},
                                            {{5, 0}, "does not fit in 4 slots"},
                                            {{UINT32_MAX, 1}, "does not fit"}}));
    CHECK_THROWS_WITH(ring.next(batch), Catch::Matchers::Contains(cause));
    capture(ring, 4);
    CHECK(ring.next({4, 3}).value().frames() == 4);
    CHECK_NOTHROW(ring.reset()); // the overlap that the ring keeps is no held frame
}

TEST_CASE_METHOD(BatchRig, "a ring of 65,536 slots keeps the time before a trigger") {
    constexpr std::uint32_t slots = p2p::Ring::max_slots;
    auto ring = FrameRing::host(peer, {.frame_size = 8, .slots = slots});
    CHECK(peer.pins().size() == 4);
    constexpr Batch window = {60'000, 59'000};
    std::optional<p2p::Frame> history;
    for (std::uint64_t end = window.frames; end < 80'000; end += 1000) {
        while (done < end)
            send(ring, 8, {.sequence = done + (done >= 70'000 ? 7 : 0)});
        history = ring.next(window);
    }
    CHECK(is_right(history.value(), 8));
    CHECK(history.value().record(59'999).sequence == 79'006);
    CHECK(ring.counts().dropped == 7);
    CHECK(error_code_of([&] { FrameRing::host(peer, {.frame_size = 8, .slots = slots + 1}); }) ==
          "bad_argument");
}

TEST_CASE_METHOD(BatchRig, "a batch of the application's own slots is dense too") {
    const auto pin = p2p::Pin::host(peer, 4_KiB);
    const std::size_t pitch = GENERATE(100U, 128U);
    std::vector<p2p::Slot> slots;
    slots.reserve(5);
    for (std::size_t i = 0; i < 5; ++i)
        slots.push_back({pin.address() + i * pitch, pin.map().subspan(i * pitch, 100)});
    FrameRing ring(peer, p2p::Marker::host(peer), slots);
    for (int round = 0; round < 3; ++round) {
        for (int n = 0; n < 3; ++n)
            send(ring, 100);
        CHECK(is_right(ring.next({.frames = 3}).value(), 100));
    }
}

TEST_CASE_METHOD(BatchRig, "slots that do not fit in one buffer are spread over several") {
    std::vector<std::uint64_t> sizes;
    const auto open = [&](std::uint64_t largest, p2p::Reason reason) {
        sizes.clear();
        return p2p::detail::RingCore::open(peer, {.frame_size = 4_KiB, .slots = 11},
                                           p2p::Marker::host(peer), [&](std::uint64_t size) {
                                               if (sizes.emplace_back(size) > largest)
                                                   throw p2p::Error(reason, "it is too large");
                                               return p2p::Pin::host(peer, size);
                                           });
    };
    const auto ring = open(20_KiB, p2p::Reason::scattered);
    CHECK(sizes == std::vector<std::uint64_t>{44_KiB, 32_KiB, 16_KiB, 16_KiB, 12_KiB});
    for (std::uint32_t n = 0; n < 11; ++n)
        card.write(ring->layout().slots[n], contents(n, 1, 4_KiB));
    card.signal(ring->layout().marker, 11);
    p2p::detail::FrameInfo batch;
    p2p::detail::Patience none(0s);
    REQUIRE(ring->next(batch, none, true, {.frames = 10}) == p2p::WaitStatus::reached);
    CHECK(std::ranges::equal(batch.bytes(), contents(0, 10, 4_KiB)));

    CHECK(error_code_of([&] { open(1, p2p::Reason::scattered); }) == "scattered");
    CHECK(error_code_of([&] { open(20_KiB, p2p::Reason::byte_limit); }) == "byte_limit");
    CHECK(sizes.size() == 1);
}

TEST_CASE_METHOD(BatchRig, "the C API takes batches, with a record for each frame") {
    p2p_peer* handle = nullptr;
    REQUIRE(p2p_peer_open("software", &handle) == P2P_OK);
    const p2p_ring_options options = {.size = sizeof options, .frame_size = 8, .slots = 4};
    p2p_ring* ring = nullptr;
    REQUIRE(p2p_ring_open(handle, nullptr, &options, &ring) == P2P_OK);
    p2p_ring_info info = {};
    std::uint64_t records = 0;
    REQUIRE(p2p_ring_describe(ring, &info) == P2P_OK);
    REQUIRE(p2p_ring_record_address(ring, &records) == P2P_OK);
    for (std::uint32_t n = 0; n < 4; ++n) {
        const p2p_record record = {.user = 40 + n};
        card.write({info.slot_addresses[n]}, contents(n, 1, 8));
        card.write({records + n * sizeof record}, std::as_bytes(std::span(&record, 1)));
    }
    card.signal({info.marker_address}, 4);
    for (std::uint32_t first = 0; first < 2; ++first) {
        p2p_frame batch = {};
        std::array<p2p_record, 3> read = {};
        REQUIRE(p2p_ring_next_batch(ring, 3, 2, 0, &batch) == P2P_OK);
        CHECK(std::ranges::equal(std::span(static_cast<std::byte*>(batch.data), batch.size),
                                 contents(first, 3, 8)));
        CHECK(batch.repeated == 2 * first);
        CHECK(p2p_ring_record(ring, &batch, 0, read.data()) == P2P_OK);
        CHECK(read[2].user == 42 + first);
        CHECK(p2p_ring_put(ring, &batch) == P2P_OK);
    }
    CHECK(card.load({info.credit_address}) == 2);
    p2p_ring_close(ring);
    p2p_peer_close(handle);
}
