// SPDX-License-Identifier: MIT
#pragma once

#include "card/player.hpp"
#include "card/stop.hpp"

#include <p2p/internal/card_activity.hpp>
#include <p2p/stream_ring.hpp>

#include <exception>
#include <mutex>

namespace p2p::detail {

/// A ring's marker and slots. `pins` is empty if the application pinned the slots itself.
struct RingMemory {
    Marker marker;
    std::vector<Slot> slots;
    std::vector<Pin> pins = {};
    /// The page for the host's index. If it is not given, the ring provides it.
    std::optional<Pin> credit = {};
    /// The software peer plays such a ring even if the environment does not ask it to.
    bool plays_by_default = false;

    /// Allocates the marker and the slots in VRAM, or in system RAM if `gpu` is null.
    static RingMemory allocate(const Peer& peer, const Gpu* gpu, const RingOptions& options);
};

/// Throws if the options are not valid for a ring that allocates its own memory.
void check_options(const RingOptions& options);
/// Returns the marker's first count for RingOptions::start.
std::uint64_t first_count(std::uint64_t start);

/// The state that capture and playout rings share. All counts here are numbers of frames from 0.
/// `start` is added only when they are compared with the marker or written to the credit word.
///
/// The credit word is the ring's consumer index in capture, and its producer index in playout.
struct RingState {
    RingState(const Peer& peer, RingMemory memory, const RingOptions& options, Direction way);
    RingState(const RingState&) = delete;
    RingState& operator=(const RingState&) = delete;
    virtual ~RingState();

    [[nodiscard]] std::uint32_t slot_of(std::uint64_t number) const {
        return static_cast<std::uint32_t>(number % slots.size());
    }
    /// Returns the number of frames that the card has finished.
    [[nodiscard]] std::uint64_t finished() const { return marker.count() - start; }
    [[nodiscard]] WaitStatus wait(std::uint64_t frames, std::chrono::nanoseconds timeout) {
        return wait(frames, timeout, wait_options);
    }
    [[nodiscard]] WaitStatus wait(std::uint64_t frames, std::chrono::nanoseconds timeout,
                                  const WaitOptions& options);
    /// Throws if the count that the last wait has read is more than the card's credit allows.
    void check_marker() const;
    /// Returns the error for a marker that counts `frames` frames when the index counts `index`.
    [[nodiscard]] Error overrun(std::uint64_t frames, std::uint64_t index) const;
    /// Returns the CPU's mapping of the records. Throws if the ring has too many slots for them.
    [[nodiscard]] std::span<std::byte> records() const;
    [[nodiscard]] p2p_record read_record(std::uint32_t slot) const;

    /// Starts the software peer's player, if the ring has one that has not run since it was due.
    void play();
    void stop_player();

    // A derived state overrides these, which are called without the lock.
    /// Throws if the ring cannot be started.
    virtual void before_start() {}
    /// Called before the stop function, and with `closing` before the ring is closed.
    virtual void before_stop(bool /*closing*/) noexcept {}
    virtual void on_cancel() {}
    [[nodiscard]] virtual bool holds_frames() = 0;
    /// Ends all work on the frames that were taken so far, for Ring::reset().
    virtual void before_reset() {}
    /// Goes back to frame 0, for Ring::reset().
    virtual void rewind() = 0;

    // These are in closing.cpp.
    [[nodiscard]] PinGroup group() const;
    /// Records that no other ring of this process may write to the credit register.
    void claim_register() const;
    /// Called when the application's Ring is destroyed. Frames may keep the state alive after that.
    void close() noexcept;
    /// Makes sure that the card does not write to the memory, which is about to be released.
    void look_before_release(bool owns_credit);

    /// Only one thread at a time may call this.
    void write_credit(std::uint64_t frames);
    /// Records how many frames the card must finish before next() can return without waiting, so
    /// that fd() becomes readable at that point. The caller must hold `mutex`.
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
    WaitOptions wait_options;
    std::atomic<std::uint64_t> credited = 0; ///< the last argument of write_credit()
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
    std::optional<software::Player> player;
    std::atomic<bool> player_due = false;
};

/// Returns a pointer for a Ring to hold. Destroying it calls close(), even if frames still exist.
std::shared_ptr<RingState> closing_handle(std::shared_ptr<RingState> state);

} // namespace p2p::detail
