// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <malloc.h>
#include <random>
#include <thread>

namespace {

constexpr std::uint64_t frames = 1'000'000;
constexpr std::uint32_t slots = 256;

void stall_at_random(std::mt19937& random) {
    if (random() % 2000 == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 1000));
}

/// Returns the number of heap bytes in use, in all arenas.
std::size_t heap() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

struct Soak : test::Rig {
    p2p::CaptureCounts counts;

    /// Frames are written and read as one word, since a free-running card races the reader.
    void produce(const std::stop_token& stop, const p2p::Ring& ring, p2p::Flow flow) {
        std::mt19937 random(1);
        while (done < frames && !stop.stop_requested()) {
            if (flow == p2p::Flow::credits && done - credit(ring) >= slots) {
                std::this_thread::sleep_for(20us);
                continue;
            }
            card.signal(slot(ring), static_cast<std::uint32_t>(done));
            finish(ring);
            stall_at_random(random);
        }
    }

    void run(p2p::Flow flow) {
        start = (1ULL << 32U) - frames / 2;
        auto ring = p2p::FrameRing::host(
            peer, {.frame_size = 4, .slots = slots, .start = start, .flow = flow});
        const std::jthread producer([&](const auto& stop) { produce(stop, ring, flow); });

        std::mt19937 random(2);
        std::uint64_t expected = 0;
        std::uint64_t received = 0;
        std::uint64_t wrong = 0;
        const std::size_t heap_before = heap();
        while (expected < frames) {
            const auto frame = ring.next(test::patience).value();
            stall_at_random(random);
            const std::uint32_t content = __atomic_load_n(
                reinterpret_cast<const std::uint32_t*>(frame.data().data()), __ATOMIC_ACQUIRE);
            if (frame.number() != expected + frame.dropped_before() ||
                (content != frame.number() && !frame.overwritten()))
                ++wrong;
            expected = frame.number() + 1;
            ++received;
        }
        CHECK(heap() < heap_before + 65536);
        counts = ring.counts();
        CHECK(wrong == 0);
        CHECK(counts.delivered == received);
        CHECK(counts.delivered + counts.dropped == frames);
        CHECK(ring.marker().word() == frames / 2);
    }
};

} // namespace

TEST_CASE_METHOD(Soak, "a million frames with credits cross the wrap, and none is lost") {
    run(p2p::Flow::credits);
    CHECK(counts.dropped == 0);
    CHECK(counts.overwritten == 0);
}

TEST_CASE_METHOD(Soak, "a million free-running frames cross the wrap, each intact or reported") {
    run(p2p::Flow::free_running);
    CHECK(counts.dropped > 0);
}
