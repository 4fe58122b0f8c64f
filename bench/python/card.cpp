// SPDX-License-Identifier: MIT
// The card, and the baseline in C++, that measure.py loads.
#include "support/row.hpp"

#include <p2p/ring.hpp>
#include <p2p/software_card.hpp>

#include <atomic>

using namespace bench;

namespace {

const p2p::SoftwareCard card;
std::atomic<std::uint32_t> signalled = 0;

} // namespace

extern "C" {

void signal_marker(std::uint64_t marker, std::uint32_t value) { card.signal({marker}, value); }

/// Returns the microseconds in which C++ takes and releases a frame that has already arrived.
double frame_cost(std::uint32_t frames) {
    static const auto peer = p2p::Peer::open("software");
    static auto ring = p2p::FrameRing::host(peer, {.frame_size = 4096, .slots = frames});
    signal_marker(ring.marker_address().value, std::uint32_t(ring.counts().delivered + frames));
    const Clock::time_point start = Clock::now();
    for (std::uint32_t n = 0; n < frames; ++n)
        static_cast<void>(ring.next());
    return seconds_since(start) * 1e6 / frames;
}

/// Uses every credit at once, and writes no data, until the marker is `frames`.
void use_credits(std::uint64_t marker, std::uint64_t credit, std::uint32_t slots,
                 std::uint32_t frames) {
    Clock::time_point last = Clock::now();
    for (std::uint32_t sent = card.load({marker}); sent != frames && seconds_since(last) < 10;) {
        if (const std::uint32_t allowed = std::min(card.load({credit}) + slots, frames);
            allowed != sent) {
            signal_marker(marker, sent = allowed);
            last = Clock::now();
        }
    }
}

/// Spins until time_replies() has signalled the frame that expects `reply`, or for up to 10 s.
void spin_for(std::uint32_t reply) {
    for (const auto start = Clock::now(); signalled != reply && seconds_since(start) < 10;) {
    }
}

/// Signals each frame, and times it until the first word of its slot is `first_reply` plus its
/// number. A frame that gets no reply ends the run, with a time of -1.
void time_replies(std::uint64_t marker, const std::uint64_t* slots, std::uint32_t slot_count,
                  std::uint32_t first_reply, double* times, std::uint32_t frames) {
    std::minstd_rand random(1);
    for (std::uint32_t n = 0; n < frames; ++n) {
        pause_until(Clock::now() + std::chrono::nanoseconds(500'000 + random() % 50'000));
        const Clock::time_point start = Clock::now();
        signal_marker(marker, n + 1);
        signalled = first_reply + n;
        while (card.load({slots[n % slot_count]}) != first_reply + n) {
            if (seconds_since(start) > 10) {
                times[n] = -1;
                return;
            }
        }
        times[n] = seconds_since(start) * 1e6;
    }
}

} // extern "C"
