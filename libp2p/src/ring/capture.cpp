// SPDX-License-Identifier: MIT
#include "marker/state.hpp"
#include "ring/state.hpp"

#include <p2p/internal/fence.hpp>

#include <algorithm>

namespace p2p {
namespace detail {

struct CaptureState : RingState, std::enable_shared_from_this<CaptureState> {
    CaptureState(const Peer& peer, RingMemory memory, const RingOptions& options)
        : RingState(peer, std::move(memory), options, Direction::capture), times(slots.size()) {
        held.reserve(slots.size());
        expect(1);
    }

    /// Returns whether the card, having finished `done` frames, may have begun to reuse the slot of
    /// frame `number`.
    [[nodiscard]] bool overtaken(std::uint64_t number, std::uint64_t done) const {
        return done + lead > number + slots.size();
    }

    [[nodiscard]] bool overwritten(std::uint64_t number) const {
        device_fence(); // the caller's reads of the data must precede the marker read
        return overtaken(number, finished());
    }

    bool holds_frames() override {
        const std::lock_guard lock(mutex);
        return !held.empty();
    }

    void rewind() override {
        const std::lock_guard lock(mutex);
        next = stamped = 0;
        counts = {};
        expect(1);
    }

    /// Takes the next frame. The card must already have finished frame `next`.
    Frame take() {
        // Reuse the count that the wait has just read, because each read of VRAM is a PCIe round
        // trip.
        const std::uint64_t done = Access::state(marker).count - start;
        const auto now = std::chrono::steady_clock::now();
        Frame frame;
        const std::lock_guard lock(mutex);

        check_marker();
        activity.note(done, now);
        taken_at_depth = fork_depth();

        // If the reader has fallen behind, skip to the newest frame. The oldest intact frame would
        // be the next one to be overwritten.
        frame.number_ = overtaken(next, done) ? done - 1 : next;
        expect(frame.number_ + 2);
        for (stamped = std::max(stamped, frame.number_); stamped < done; ++stamped)
            times[slot_of(stamped)] = now;
        frame.time_ = times[slot_of(frame.number_)];
        frame.dropped_before_ = frame.number_ - next;
        held.push_back(frame.number_);
        frame.ring_ = shared_from_this();

        next = frame.number_ + 1;
        counts.dropped += frame.dropped_before_;
        ++counts.delivered;
        return frame;
    }

    void release(std::uint64_t number) noexcept {
        bool was_overwritten = true;
        try {
            was_overwritten = overwritten(number);
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): next() reports the revocation
        }
        const std::lock_guard lock(mutex);
        counts.overwritten += was_overwritten ? 1 : 0;
        held.erase(std::find(held.begin(), held.end(), number));
        // A forked child that has taken no frame has only copies of its parent's frames.
        if (taken_at_depth == fork_depth() || owner.is_this_process())
            write_credit(held.empty() ? next : held.front());
    }

    // Only the thread that takes frames writes this, so that thread may read it without the lock.
    std::uint64_t next = 0;
    std::uint64_t stamped = 0;
    std::vector<std::chrono::steady_clock::time_point> times; // indexed by slot
    std::vector<std::uint64_t> held; // the frames that the application holds, in ascending order
    CaptureCounts counts;
    unsigned taken_at_depth = 0; // fork_depth() when the last frame was taken
};

} // namespace detail

using detail::CaptureState;
using detail::RingMemory;

Frame& Frame::operator=(Frame&& other) noexcept {
    Frame taken(std::move(other));
    std::swap(ring_, taken.ring_);
    std::swap(number_, taken.number_);
    dropped_before_ = taken.dropped_before_;
    time_ = taken.time_;
    return *this;
}

Frame::~Frame() {
    if (ring_)
        ring_->release(number_);
}

std::uint32_t Frame::slot() const { return ring_->slot_of(number_); }
std::span<std::byte> Frame::data() const { return ring_->slots[slot()].data; }
p2p_record Frame::record() const { return ring_->read_record(slot()); }
bool Frame::overwritten() const { return ring_->overwritten(number_); }

FrameRing::FrameRing(const Peer& peer, const Gpu& gpu, const RingOptions& options)
    : FrameRing(std::make_shared<CaptureState>(peer, RingMemory::allocate(peer, &gpu, options),
                                               options)) {}

FrameRing::FrameRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
                     const RingOptions& options)
    : FrameRing(std::make_shared<CaptureState>(
          peer, RingMemory{std::move(marker), std::move(slots)}, options)) {}

FrameRing::FrameRing(std::shared_ptr<detail::RingState> state)
    : Ring(detail::closing_handle(std::move(state))) {}

FrameRing FrameRing::host(const Peer& peer, const RingOptions& options) {
    return FrameRing(std::make_shared<CaptureState>(
        peer, RingMemory::allocate(peer, nullptr, options), options));
}

std::optional<Frame> FrameRing::next(std::chrono::nanoseconds timeout) {
    auto& state = static_cast<CaptureState&>(*state_);
    if (state.wait(state.next + 1, timeout) != WaitStatus::reached)
        return std::nullopt;
    return state.take();
}

CaptureCounts FrameRing::counts() const {
    const std::lock_guard lock(state_->mutex);
    return static_cast<const CaptureState&>(*state_).counts;
}

} // namespace p2p
