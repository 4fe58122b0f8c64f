// SPDX-License-Identifier: MIT
#include "link/link.hpp"

#include <p2p/internal/card.hpp>

#include <algorithm>
#include <thread>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

using Clock = CardActivity::Clock;
using Sample = std::pair<volatile std::byte*, std::byte>;

/// Returns the first byte of up to 256 pages, spread evenly over the buffers, and its value.
std::vector<Sample> take_samples(std::span<const Pin> buffers) {
    constexpr std::size_t most = 256;
    std::vector<Sample> samples;
    for (const Pin& pin : buffers) {
        const std::span<std::byte> buffer = pin.map();
        const std::size_t share = std::max<std::size_t>(most / buffers.size(), 1);
        const std::size_t pages = buffer.size() / page_size / share + 1;
        for (std::size_t at = 0; at < buffer.size(); at += pages * page_size) {
            volatile std::byte* const byte = &buffer[at];
            // If nobody else can read it, invert it, which reveals a card that repeats one frame.
            std::byte value = *byte;
            if (const Object& object = Access::object(pin); !object.exported && !object.backing) {
                value = ~value;
                *byte = value;
            }
            samples.emplace_back(byte, value);
        }
    }
    return samples;
}

bool is_written(const Marker& marker, std::span<const Pin> buffers, Clock::duration window) {
    const std::vector<Sample> samples = take_samples(buffers);
    const std::uint32_t word = marker.word();
    for (const Clock::time_point end = Clock::now() + window;;) {
        std::this_thread::sleep_for(5ms);
        const bool late = Clock::now() >= end;
        const bool changed = std::ranges::any_of(
            samples, [](const Sample& sample) { return *sample.first != sample.second; });
        if (marker.word() != word || changed)
            return true;
        if (late)
            return false;
    }
}

} // namespace

void CardActivity::note(std::uint64_t frames, Clock::time_point now) {
    if (frames <= frames_)
        return;
    if (frames_ != 0) {
        // Follow the longer intervals, because watching too briefly is the dangerous mistake.
        const Clock::duration before = period_.value_or(Clock::duration::zero());
        period_ =
            std::max<Clock::duration>((now - time_) / (frames - frames_), before - before / 8);
    }
    frames_ = frames;
    time_ = now;
}

bool CardActivity::continues(const Marker& marker, std::span<const Pin> buffers) const {
    if (!Access::object(marker.pin()).in_kernel()) // no card can outlive such memory
        return false;
    const auto periods = [&](int count, Clock::duration least, Clock::duration unknown) {
        return period_ ? std::clamp<Clock::duration>(count * *period_, least, 2s) : unknown;
    };
    try {
        if (!is_written(marker, buffers, periods(2, 100ms, timed_out_ ? 2000ms : 250ms)))
            return false;
        std::this_thread::sleep_for(periods(2, 100ms, 250ms) / 2);
        return is_written(marker, buffers, periods(4, 250ms, 2s));
    } catch (const Error&) { // the marker is revoked, so gpup2p has already stopped the card
        return false;
    }
}

} // namespace p2p::detail
