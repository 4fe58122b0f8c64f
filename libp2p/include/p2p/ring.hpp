// SPDX-License-Identifier: MIT
/// @file
/// Rings of frames between a card and the application. docs/card.md describes what the card must
/// do.
///
/// Frames are numbered from 0, and frame `n` uses slot `n % slots`. Two 32-bit counters count
/// frames, both starting from the marker's initial value. The card writes the marker. The host
/// writes an index, called `credit`, which is the consumer index in capture and the producer index
/// in playout.
#pragma once

#include <p2p/marker.hpp>
#include <p2p/record.h>
#include <p2p/stop.hpp>

namespace p2p {

namespace detail {
struct RingState;
struct CaptureState;
struct PlayoutState;
} // namespace detail

/// Whether the card respects the host's index.
enum class Flow : std::uint32_t {
    /// The card waits until the index allows it to use a slot.
    credits,
    /// The card never waits, so frames can be lost.
    free_running,
};

/// The options for creating a ring. The first three apply only to a ring that allocates its own
/// memory.
struct RingOptions {
    /// The size of each slot in bytes. It must not be 0.
    std::uint64_t frame_size = 0;
    /// The number of slots, from 1 to `Ring::max_slots`.
    std::uint32_t slots = 4;
    /// The marker's initial value.
    std::uint64_t start = 0;

    /// Whether the card respects the host's index.
    Flow flow = Flow::credits;
    /// How many frames a free-running card may have begun beyond those that its marker counts. It
    /// must be at least 1, and less than the number of slots.
    std::uint32_t in_flight = 1;
    /// How the ring waits for the card.
    WaitPolicy policy = WaitPolicy::adaptive;
    /// A register to which the host writes its index. It must be 4-byte aligned, and in a mappable
    /// range of the card's BAR. Without it, the index is in system RAM.
    std::optional<BusAddress> credit_register = {};
};

/// A buffer that the application has pinned, such as a resident `cl_mem`, a HIP buffer or part of a
/// `Pin`. It must stay pinned while the ring or any of its frames exists.
struct Slot {
    /// The buffer's bus address.
    BusAddress address;
    /// The CPU's mapping of the buffer. It is needed only if you use a frame's `data`.
    std::span<std::byte> data = {};
};

/// The common base of `FrameRing`, `PlayoutRing` and `StreamRing`. Only one thread at a time may
/// call `next()`. Any thread may call the other functions.
///
/// Start the card through `start()`, which makes sure that it stops before the memory is freed. A
/// ring that has no stop function watches the card when it closes, for 0.1 to 5 s, and has gpup2p
/// stop it if it is still writing, or if an exception destroys the ring.
class P2P_API Ring {
public:
    /// The largest number of slots in a ring.
    static constexpr std::uint32_t max_slots = 1024;

    /// Calls `start_card` with this ring, and returns a guard. `stop_card` is called when the guard
    /// or the ring is destroyed, whichever is first, and also if `start_card` throws.
    /// @throws Error with `bad_argument` if the guard from an earlier call has not stopped yet.
    [[nodiscard]] StopGuard start(const std::function<void(const Ring&)>& start_card,
                                  StopFunction stop_card) const;

    /// Returns the bus address of each slot.
    [[nodiscard]] const std::vector<BusAddress>& slot_addresses() const;

    /// Returns the bus address to which the card writes the marker.
    [[nodiscard]] BusAddress marker_address() const { return marker().address(); }

    /// Returns the bus address of the host's index.
    [[nodiscard]] BusAddress credit_address() const;

    /// Returns the bus address of the first slot's `p2p_record`. Those of the other slots follow.
    /// @throws Error with `bad_range` if the ring has more than `P2P_RECORD_SLOTS` slots.
    [[nodiscard]] BusAddress record_address() const;

    /// Returns the ring's marker.
    [[nodiscard]] const Marker& marker() const;

    /// Returns the pin of each slot. The result is empty if the application supplied the slots.
    [[nodiscard]] std::span<const Pin> pins() const;

    /// Tells the ring that the card has finished `frames` frames in total. Use it for a card that
    /// writes no marker. A number that is not higher than before is ignored.
    void advance(std::uint64_t frames) const;

    /// Makes the current wait and all later ones return immediately. It does not stop the card.
    void cancel() const;

    /// Prepares the ring for a card that starts again from frame 0. It calls the stop function if
    /// that has not happened; without one, you must have stopped the card. It then sets the marker,
    /// the index, the records and the counts as they were at first, and undoes `cancel()`. The
    /// addresses stay the same. No other thread may use the ring meanwhile.
    /// @throws Error with `bad_argument` if a frame is still held, with `peer_stopped` if the stop
    ///     function failed, or with another code if the ring is revoked.
    void reset() const;

    /// Returns whether `cancel()` has been called.
    [[nodiscard]] bool cancelled() const;

    /// Returns a file descriptor that polls as readable whenever `next()` would not block. It
    /// belongs to the ring, so never read or close it. After this call, each frame costs a few
    /// system calls.
    [[nodiscard]] int fd() const;

    /// Asks gpup2p to stop the card before it releases the ring's pins. Call it if the card may
    /// still be running.
    void stop_card_on_release() const;

    /// Rings can be moved but not copied.
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;

protected:
    explicit Ring(std::shared_ptr<detail::RingState> state) : state_(std::move(state)) {}
    Ring(Ring&&) noexcept = default;
    Ring& operator=(Ring&&) noexcept = default;
    ~Ring() = default;

    std::shared_ptr<detail::RingState> state_;
};

/// A captured frame. Destroying it returns its slot to the card. Frames may be destroyed on any
/// thread and in any order. The memory that a ring allocated is released only after the ring and
/// all of its frames have been destroyed.
class P2P_API Frame {
public:
    /// A `Frame` can be moved but not copied. Assigning to one releases the frame that it held.
    Frame(Frame&&) noexcept = default;
    Frame& operator=(Frame&& other) noexcept;
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

    /// Returns the frame's position in the stream, counted from 0.
    [[nodiscard]] std::uint64_t number() const { return number_; }

    /// Returns the index of the slot that contains the frame.
    [[nodiscard]] std::uint32_t slot() const;

    /// Returns the CPU's mapping of the slot. If it is VRAM, read it with `copy_from_mapping()`.
    [[nodiscard]] std::span<std::byte> data() const;

    /// Returns the time at which the host first saw the marker count this frame.
    [[nodiscard]] std::chrono::steady_clock::time_point time() const { return time_; }

    /// Reads the frame's record, which is all zeros if the card writes none.
    /// @throws Error with `bad_range` if the ring has more than `P2P_RECORD_SLOTS` slots.
    [[nodiscard]] p2p_record record() const;

    /// Returns how many frames were lost between the previous frame and this one.
    [[nodiscard]] std::uint64_t dropped_before() const { return dropped_before_; }

    /// Returns whether the card may have begun to reuse the slot. Call it after your last use of
    /// the data.
    /// @throws Error if the ring is revoked.
    [[nodiscard]] bool overwritten() const;

private:
    friend detail::CaptureState;
    Frame() = default;

    std::shared_ptr<detail::CaptureState> ring_;
    std::uint64_t number_ = 0;
    std::uint64_t dropped_before_ = 0;
    std::chrono::steady_clock::time_point time_;
};

/// The result of `FrameRing::counts()`.
struct CaptureCounts {
    /// The number of frames that `next()` has returned.
    std::uint64_t delivered = 0;
    /// The number of frames that were never delivered.
    std::uint64_t dropped = 0;
    /// The number of delivered frames that were overwritten before the application released them.
    std::uint64_t overwritten = 0;
};

/// A ring for capture. The marker counts the frames that the card has written, and the index counts
/// the frames that the application has released.
class P2P_API FrameRing : public Ring {
public:
    /// Creates a ring with its slots and marker in the VRAM of `gpu`.
    /// @throws Error with `bad_argument` or `bad_range` if an option is not valid, or for the same
    ///     reasons as `Pin::vram()`.
    FrameRing(const Peer& peer, const Gpu& gpu, const RingOptions& options);

    /// Creates a ring from the application's own buffers. `marker` should be on the same GPU as the
    /// buffers. Its current count becomes the ring's starting value.
    /// @throws Error with `not_pinned` unless this process has pinned each slot for `peer`.
    FrameRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
              const RingOptions& options = {});

    /// Creates a ring with its slots and marker in system RAM.
    static FrameRing host(const Peer& peer, const RingOptions& options);

    /// Waits for the next frame. If a free-running card has overtaken that frame, it returns the
    /// newest one instead.
    /// @return The frame, or an empty value after a timeout or `cancel()`.
    /// @throws Error if the ring is revoked, or with `bad_marker` if the card has exceeded its
    ///     credit.
    [[nodiscard]] std::optional<Frame> next(std::chrono::nanoseconds timeout = forever);

    /// Returns how many frames have been delivered, dropped and overwritten so far.
    [[nodiscard]] CaptureCounts counts() const;

private:
    P2P_LOCAL explicit FrameRing(std::shared_ptr<detail::RingState> state);
};

/// A slot for the application to fill, from `PlayoutRing::next()`.
struct BlankFrame {
    /// The frame's position in the stream, counted from 0.
    std::uint64_t number = 0;
    /// The index of the slot.
    std::uint32_t slot = 0;
    /// The CPU's mapping of the slot. If it is VRAM, write it with `copy_to_mapping()`.
    std::span<std::byte> data;
};

/// A ring for playout. The index counts the frames that the application has submitted, and the
/// marker counts the frames that the card has read.
class P2P_API PlayoutRing : public Ring {
public:
    /// Creates a ring with its slots and marker in the VRAM of `gpu`.
    /// @throws Error with `bad_argument` or `bad_range` if an option is not valid, or for the same
    ///     reasons as `Pin::vram()`.
    PlayoutRing(const Peer& peer, const Gpu& gpu, const RingOptions& options);

    /// Creates a ring from the application's own buffers. `marker` should be on the same GPU as the
    /// buffers. Its current count becomes the ring's starting value.
    /// @throws Error with `not_pinned` unless this process has pinned each slot for `peer`.
    PlayoutRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
                const RingOptions& options = {});

    /// Creates a ring with its slots and marker in system RAM.
    static PlayoutRing host(const Peer& peer, const RingOptions& options);

    /// Waits for the next free slot. You may take several slots before you submit the first.
    /// @return The slot, or an empty value after a timeout or `cancel()`.
    /// @throws Error if the ring is revoked, or with `bad_marker` if the card has exceeded its
    ///     credit.
    [[nodiscard]] std::optional<BlankFrame> next(std::chrono::nanoseconds timeout = forever);

    /// Gives a filled frame to the card. Frames must be submitted in the order in which `next()`
    /// returned them.
    /// @return False if a free-running card reached the slot first.
    /// @throws Error with `bad_argument` if `frame` is not the oldest unsubmitted frame, or with
    ///     another code if the ring is revoked.
    bool submit(const BlankFrame& frame);

    /// Waits until the card has read every submitted frame, the timeout passes, or the ring is
    /// cancelled.
    /// @throws Error if the ring is revoked.
    [[nodiscard]] WaitStatus drain(std::chrono::nanoseconds timeout = forever);

    /// Returns how many frames a free-running card began to read before they were submitted.
    [[nodiscard]] std::uint64_t underruns() const;

private:
    P2P_LOCAL explicit PlayoutRing(std::shared_ptr<detail::RingState> state);
};

} // namespace p2p
