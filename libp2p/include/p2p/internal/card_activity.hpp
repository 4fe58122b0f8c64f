// SPDX-License-Identifier: MIT
// Finds out whether a card is still writing to memory that is about to be released. Rings and
// `gpup2p pin` use this when nobody has told them that the card has stopped.
#pragma once

#include <p2p/marker.hpp>

#include <algorithm>
#include <thread>

namespace p2p::detail {

class CardActivity {
public:
    using Clock = std::chrono::steady_clock;

    /// Records that the card was seen to have finished `frames` frames in total.
    void note(std::uint64_t frames, Clock::time_point now) {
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

    /// Records that a wait for a frame has timed out, which suggests that the card is slow.
    void note_timeout() { timed_out_ = true; }

    /// Watches the marker and samples of `buffers`, which it overwrites. One frame may still be in
    /// flight from a card that was told to stop, so only a write after that counts.
    [[nodiscard]] bool continues(const Marker& marker,
                                 std::span<const std::span<std::byte>> buffers) const {
        using namespace std::chrono_literals;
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

private:
    /// Returns the first byte of up to 256 pages, spread evenly over the buffers.
    static std::vector<volatile std::byte*> samples(std::span<const std::span<std::byte>> buffers) {
        constexpr std::size_t most = 256;
        std::vector<volatile std::byte*> bytes;
        for (const std::span<std::byte> buffer : buffers) {
            const std::size_t share = std::max<std::size_t>(most / buffers.size(), 1);
            const std::size_t pages = buffer.size() / Marker::page_size / share + 1;
            for (std::size_t at = 0; at < buffer.size(); at += pages * Marker::page_size)
                bytes.push_back(&buffer[at]);
        }
        return bytes;
    }

    static bool is_written(const Marker& marker, std::span<const std::span<std::byte>> buffers,
                           Clock::duration window) {
        using namespace std::chrono_literals;
        // Invert each sample, so that a card is noticed even if it repeats the same frame.
        std::vector<std::pair<volatile std::byte*, std::byte>> expected;
        for (volatile std::byte* byte : samples(buffers)) {
            const std::byte inverted = ~*byte;
            *byte = inverted;
            expected.emplace_back(byte, inverted);
        }
        const std::uint32_t word = marker.word();
        for (const Clock::time_point end = Clock::now() + window;;) {
            std::this_thread::sleep_for(5ms);
            const bool late = Clock::now() >= end;
            const bool changed = std::ranges::any_of(
                expected, [](const auto& sample) { return *sample.first != sample.second; });
            if (marker.word() != word || changed)
                return true;
            if (late)
                return false;
        }
    }

    std::uint64_t frames_ = 0;
    Clock::time_point time_;
    std::optional<Clock::duration> period_;
    bool timed_out_ = false;
};

} // namespace p2p::detail
