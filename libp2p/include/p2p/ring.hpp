// SPDX-License-Identifier: MIT
// Rings of frames between a card and the application. docs/ring.md gives the card's side.
//
// Frames are numbered from 0, and frame n lies in slot n % slots. Two 32-bit words count frames,
// both from the marker's first value: the card writes the marker, and the host the credit word.
#pragma once

#include <p2p/marker.hpp>

namespace p2p {

namespace detail {
struct RingState;
struct CaptureState;
struct PlayoutState;
} // namespace detail

enum class Flow : std::uint32_t {
    credits,      ///< the card waits for the credit word
    free_running, ///< the card never waits
};

struct RingOptions {
    // These three describe the memory of a ring that allocates its own.
    std::uint64_t frame_size = 0;
    std::uint32_t slots = 4;
    std::uint64_t start = 0; ///< the marker's first value

    Flow flow = Flow::credits;
    /// How many frames a free-running card may have begun beyond those that its marker counts.
    std::uint32_t in_flight = 1;
    WaitPolicy policy = WaitPolicy::adaptive;
    /// A word in a window of the card's BAR. Without one, the credit word is in system RAM.
    std::optional<BusAddress> credit_register = {};
};

/// Memory that the application has pinned, and keeps pinned while the ring and its frames live:
/// a resident cl_mem, a HIP buffer, or part of a Pin.
struct Slot {
    BusAddress address;
    std::span<std::byte> data = {}; ///< the CPU's view, if Frame::data() is wanted
};

/// What both directions share. One thread at a time takes frames; any thread may do the rest.
/// Stop the card before the ring ends. If an exception ends it, gpup2p stops the card.
class P2P_API Ring {
public:
    static constexpr std::uint32_t max_slots = 1024;

    [[nodiscard]] const std::vector<BusAddress>& slot_addresses() const;
    [[nodiscard]] BusAddress marker_address() const { return marker().address(); }
    [[nodiscard]] BusAddress credit_address() const;
    [[nodiscard]] const Marker& marker() const;
    /// The slots' pins, where the ring allocated them.
    [[nodiscard]] std::span<const Pin> pins() const;

    /// For a card that writes no marker: it has now finished `frames` frames in all.
    void advance(std::uint64_t frames) const;

    /// Ends the current wait and all later ones.
    void cancel() const;
    [[nodiscard]] bool cancelled() const;

    /// Polls as readable while next() would not wait. Once asked for, it costs system calls for
    /// each frame. Never read or close it.
    [[nodiscard]] int fd() const;

    /// For when the card may still be running: it is stopped before the ring's pins are released.
    void stop_card_on_release() const;

    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;

protected:
    explicit Ring(std::shared_ptr<detail::RingState> state) : state_(std::move(state)) {}
    Ring(Ring&&) noexcept = default;
    Ring& operator=(Ring&&) noexcept = default;
    ~Ring() = default;

    std::shared_ptr<detail::RingState> state_;
};

/// A captured frame. Its slot goes back to the card when it ends: on any thread, in any order.
class P2P_API Frame {
public:
    Frame(Frame&&) noexcept = default;
    Frame& operator=(Frame&& other) noexcept;
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

    [[nodiscard]] std::uint64_t number() const { return number_; }
    [[nodiscard]] std::uint32_t slot() const;
    /// Read VRAM with copy_from_mapping().
    [[nodiscard]] std::span<std::byte> data() const;
    /// When the host first saw the marker count it.
    [[nodiscard]] std::chrono::steady_clock::time_point time() const { return time_; }
    /// How many frames were lost between the previous one and this.
    [[nodiscard]] std::uint64_t dropped_before() const { return dropped_before_; }
    /// Whether the card may have begun to reuse the slot. Ask after the last use of the data.
    [[nodiscard]] bool overwritten() const;

private:
    friend detail::CaptureState;
    Frame() = default;

    std::shared_ptr<detail::CaptureState> ring_;
    std::uint64_t number_ = 0;
    std::uint64_t dropped_before_ = 0;
    std::chrono::steady_clock::time_point time_;
};

struct CaptureCounts {
    std::uint64_t delivered = 0;
    std::uint64_t dropped = 0;     ///< never delivered
    std::uint64_t overwritten = 0; ///< delivered, and overwritten before they ended
};

/// Capture. The marker counts frames written, and the credit word frames released.
class P2P_API FrameRing : public Ring {
public:
    /// With slots and marker in VRAM.
    FrameRing(const Peer& peer, const Gpu& gpu, const RingOptions& options);
    /// Over the application's buffers. `marker` should lie on the same GPU.
    FrameRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
              const RingOptions& options = {});
    /// With slots and marker in system RAM, as the software peer needs.
    static FrameRing host(const Peer& peer, const RingOptions& options);

    /// The next frame; nothing after a timeout or cancel(). If the card has overtaken that frame,
    /// the newest one instead. Throws once the marker is lost.
    [[nodiscard]] std::optional<Frame> next(std::chrono::nanoseconds timeout = forever);
    [[nodiscard]] CaptureCounts counts() const;

private:
    P2P_LOCAL explicit FrameRing(std::shared_ptr<detail::RingState> state);
};

/// A slot for the application to fill.
struct BlankFrame {
    std::uint64_t number = 0;
    std::uint32_t slot = 0;
    std::span<std::byte> data; ///< write VRAM with copy_to_mapping()
};

/// Playout. The credit word counts frames submitted, and the marker frames that the card has read.
class P2P_API PlayoutRing : public Ring {
public:
    PlayoutRing(const Peer& peer, const Gpu& gpu, const RingOptions& options);
    PlayoutRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
                const RingOptions& options = {});
    static PlayoutRing host(const Peer& peer, const RingOptions& options);

    /// The next free slot; nothing after a timeout or cancel(). Several may be open at once.
    [[nodiscard]] std::optional<BlankFrame> next(std::chrono::nanoseconds timeout = forever);
    /// Gives the card `frame`, which must be the oldest open one. False if a free-running card
    /// got to the slot first.
    bool submit(const BlankFrame& frame);
    /// Waits until the card has read all that was submitted.
    [[nodiscard]] WaitStatus drain(std::chrono::nanoseconds timeout = forever);
    /// Frames that a free-running card began before they were submitted.
    [[nodiscard]] std::uint64_t underruns() const;

private:
    P2P_LOCAL explicit PlayoutRing(std::shared_ptr<detail::RingState> state);
};

} // namespace p2p
