// SPDX-License-Identifier: MIT
// Compares a ring's frame rate beside 300 idle rings, each with a waiting thread, and alone.
#include "support/row.hpp"

#include <labcard.hpp>
#include <p2p/p2p.hpp>

#include <deque>
#include <thread>
#include <utility>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace {

constexpr int idle_rings = 300;
constexpr int rounds = 15;
constexpr std::uint64_t frames = 2000;
constexpr std::uint64_t frame_size = 4_KiB;

/// Returns frames per second. Each frame's first byte is checked, and then cleared.
double stream(const p2p::Peer& peer, const p2p::Gpu& gpu, lab::Card& card) {
    p2p::FrameRing ring(peer, gpu, {.frame_size = frame_size, .slots = 8});
    const lab::Stream job = {.slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
                             .frame_size = frame_size,
                             .marker = ring.marker_address(),
                             .credit = ring.credit_address(),
                             .frames = frames,
                             .disk_length = frame_size};
    const auto start = bench::Clock::now();
    const auto running =
        ring.start([&](const p2p::Ring&) { card.start(job); }, [&] { card.stop(); });
    for (std::uint64_t n = 0; n < frames; ++n) {
        const p2p::Frame frame = ring.next(60s).value();
        if (std::exchange(frame.data().front(), std::byte{0}) != std::byte{0xEE})
            throw std::runtime_error("a frame did not arrive in VRAM");
    }
    return frames / bench::seconds_since(start);
}

} // namespace

int main() {
    const auto peer = p2p::Peer::open();
    const auto gpu = p2p::Gpu::nearest(peer);
    lab::Card card;
    card.load(std::vector(frame_size, std::byte{0xEE}));

    bench::Row row{.name = "ring_beside_idle",
                   .unit = "frames/s",
                   .at_least = 0.9,
                   .note = "emulated; 300 other rings each have a thread in next()"};
    for (int round = 0; round < rounds; ++round) {
        row.baseline.push_back(stream(peer, gpu, card));

        std::deque<p2p::FrameRing> rings;
        std::vector<std::jthread> waiters;
        for (int n = 0; n < idle_rings; ++n) {
            auto& ring =
                rings.emplace_back(peer, gpu, p2p::RingOptions{.frame_size = 4_KiB, .slots = 1});
            waiters.emplace_back([&ring] { static_cast<void>(ring.next()); });
        }
        std::this_thread::sleep_for(500ms);
        row.ours.push_back(stream(peer, gpu, card));
        for (const p2p::FrameRing& ring : rings)
            ring.cancel();
    }
    row.print();
}
