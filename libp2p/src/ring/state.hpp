// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/ring.hpp>

#include <exception>
#include <mutex>

namespace p2p::detail {

struct RingMemory {
    Marker marker;
    std::vector<Slot> slots;
    std::vector<Pin> pins = {};

    /// In VRAM, or in system RAM if `gpu` is null.
    static RingMemory allocate(const Peer& peer, const Gpu* gpu, const RingOptions& options);
};

/// Here a count is a number of frames: `start` is added only on the way to the two words.
struct RingState {
    RingState(const Peer& peer, RingMemory memory, const RingOptions& options);
    RingState(const RingState&) = delete;
    RingState& operator=(const RingState&) = delete;
    ~RingState();

    [[nodiscard]] std::uint32_t slot_of(std::uint64_t number) const {
        return static_cast<std::uint32_t>(number % slots.size());
    }
    /// Frames that the card has finished.
    [[nodiscard]] std::uint64_t finished() const { return marker.count() - start; }
    [[nodiscard]] WaitStatus wait(std::uint64_t frames, std::chrono::nanoseconds timeout) const;
    void stop_card_on_release() const;

    // These two need `mutex`.
    void write_credit(std::uint64_t frames) const;
    /// Notes how many frames the card must finish before next() need not wait, for fd().
    void expect(std::uint64_t frames);

    const Marker marker;
    const std::vector<Slot> slots;
    const std::vector<Pin> pins;
    const std::uint64_t start;
    /// Frames that the card may have begun beyond finished(), without leave from the credit word.
    const std::uint32_t lead;
    const Pin credit;
    volatile std::uint32_t* const credit_word;
    std::vector<BusAddress> addresses;
    std::stop_source stop;
    const WaitOptions wait_options;
    const int exceptions_at_start = std::uncaught_exceptions();

    std::mutex mutex; // guards what follows, and the members of the derived states
    std::uint64_t expected = 0;
    bool polled = false;
};

} // namespace p2p::detail
