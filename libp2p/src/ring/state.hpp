// SPDX-License-Identifier: MIT
#pragma once

#include "common/card_activity.hpp"
#include "stop.hpp"

#include <p2p/ring.hpp>

#include <exception>
#include <mutex>

namespace p2p::detail {

/// A ring's marker and slots. `pins` is empty if the application pinned the slots itself.
struct RingMemory {
    Marker marker;
    std::vector<Slot> slots;
    std::vector<Pin> pins = {};

    /// Allocates the marker and the slots in VRAM, or in system RAM if `gpu` is null.
    static RingMemory allocate(const Peer& peer, const Gpu* gpu, const RingOptions& options);
};

/// The state that capture and playout rings share. All counts here are numbers of frames from 0.
/// `start` is added only when they are compared with the marker or written to the credit word.
///
/// The credit word is the ring's consumer index in capture, and its producer index in playout.
struct RingState {
    enum class Direction { capture, playout };

    RingState(const Peer& peer, RingMemory memory, const RingOptions& options, Direction way);
    RingState(const RingState&) = delete;
    RingState& operator=(const RingState&) = delete;
    ~RingState();

    [[nodiscard]] std::uint32_t slot_of(std::uint64_t number) const {
        return static_cast<std::uint32_t>(number % slots.size());
    }
    /// Returns the number of frames that the card has finished.
    [[nodiscard]] std::uint64_t finished() const { return marker.count() - start; }
    [[nodiscard]] WaitStatus wait(std::uint64_t frames, std::chrono::nanoseconds timeout);

    // These are in closing.cpp.
    [[nodiscard]] PinGroup group() const;
    /// Records that no other ring of this process may write to the credit register.
    void claim_register() const;
    /// Called when the application's Ring is destroyed. Frames may keep the state alive after that.
    void close() noexcept;
    /// Makes sure that the card does not write to the memory, which is about to be released.
    void look_before_release(bool owns_credit);

    // The caller of the next two functions must hold `mutex`.
    void write_credit(std::uint64_t frames) const;
    /// Records how many frames the card must finish before next() can return without waiting, so
    /// that fd() becomes readable at that point.
    void expect(std::uint64_t frames);

    const Owner owner;
    const Direction direction;
    const Marker marker;
    const std::vector<Slot> slots;
    const std::vector<Pin> pins;
    /// The handles of the application's pins that contain the slots, if it supplied them.
    const std::vector<std::uint32_t> borrowed;
    const std::uint64_t start;
    /// How many frames beyond finished() a free-running card may have begun. This is 0 if the card
    /// waits for the credit word.
    const std::uint32_t lead;
    const Pin credit;
    volatile std::uint32_t* const credit_word;
    std::vector<BusAddress> addresses;
    std::stop_source stop;
    const WaitOptions wait_options;
    const int exceptions_at_start = std::uncaught_exceptions();
    /// Whether the application may have learnt an address. Otherwise the card cannot have either.
    std::atomic<bool> revealed;
    std::atomic<bool> must_stop = false; ///< see Ring::stop_card_on_release()

    std::mutex mutex; // guards what follows, and the members of the derived states
    std::uint64_t expected = 0;
    bool polled = false;
    CardActivity activity;
    bool advanced = false; ///< the card writes no marker
    std::shared_ptr<Stopper> stopper;
    /// The number of frames that the card had finished when it was stopped, if it has been.
    std::optional<std::uint64_t> stopped_at;
};

/// Returns a pointer for a Ring to hold. Destroying it calls close(), even if frames still exist.
std::shared_ptr<RingState> closing_handle(std::shared_ptr<RingState> state);

} // namespace p2p::detail
