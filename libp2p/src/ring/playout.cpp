// SPDX-License-Identifier: MIT
#include "marker/state.hpp"
#include "ring/state.hpp"

#include <p2p/internal/fence.hpp>

#include <algorithm>

namespace p2p {
namespace detail {

struct PlayoutState : RingState {
    PlayoutState(const Peer& peer, RingMemory memory, const RingOptions& options)
        : RingState(peer, std::move(memory), options, Direction::playout) {
        open.reserve(slots.size());
    }

    bool holds_frames() override {
        const std::lock_guard lock(mutex);
        return !open.empty();
    }

    void rewind() override {
        const std::lock_guard lock(mutex);
        next = submitted = underruns = 0;
        expect(0);
    }

    /// How many frames the card must have read before the slot of `number` is free.
    [[nodiscard]] std::uint64_t frees(std::uint64_t number) const {
        return number < slots.size() ? 0 : number - slots.size() + 1;
    }

    /// Returns the first frame that the card cannot have begun to read. A free-running card is
    /// assumed to be idle until its first marker write, so that the ring can be filled before the
    /// card starts.
    [[nodiscard]] std::uint64_t untouched() const {
        const std::uint64_t done = finished();
        return done == 0 ? 0 : done + lead;
    }

    // Only the thread that takes frames writes this, so that thread may read it without the lock.
    std::uint64_t next = 0;
    std::uint64_t submitted = 0;
    std::uint64_t underruns = 0;
    std::vector<std::uint64_t> open; // frames taken but not yet submitted, in ascending order
};

} // namespace detail

using detail::PlayoutState;
using detail::RingMemory;

PlayoutRing::PlayoutRing(const Peer& peer, const Gpu& gpu, const RingOptions& options)
    : PlayoutRing(std::make_shared<PlayoutState>(peer, RingMemory::allocate(peer, &gpu, options),
                                                 options)) {}

PlayoutRing::PlayoutRing(const Peer& peer, Marker marker, std::vector<Slot> slots,
                         const RingOptions& options)
    : PlayoutRing(std::make_shared<PlayoutState>(
          peer, RingMemory{std::move(marker), std::move(slots)}, options)) {}

PlayoutRing::PlayoutRing(std::shared_ptr<detail::RingState> state)
    : Ring(detail::closing_handle(std::move(state))) {}

PlayoutRing PlayoutRing::host(const Peer& peer, const RingOptions& options) {
    return PlayoutRing(std::make_shared<PlayoutState>(
        peer, RingMemory::allocate(peer, nullptr, options), options));
}

std::optional<BlankFrame> PlayoutRing::next(std::chrono::nanoseconds timeout) {
    auto& state = static_cast<PlayoutState&>(*state_);
    if (state.wait(state.frees(state.next), timeout) != WaitStatus::reached)
        return std::nullopt;
    const std::uint64_t number = std::max(state.next, state.untouched());
    const std::lock_guard lock(state.mutex);
    state.check_marker();
    state.activity.note(detail::Access::state(state.marker).count - state.start,
                        std::chrono::steady_clock::now());
    state.expect(state.frees(number + 1));
    state.open.push_back(number);
    state.underruns += number - state.next;
    state.next = number + 1;
    const std::uint32_t slot = state.slot_of(number);
    return BlankFrame{number, slot, state.slots[slot].data};
}

bool PlayoutRing::submit(const BlankFrame& frame) {
    auto& state = static_cast<PlayoutState&>(*state_);
    const std::lock_guard lock(state.mutex);
    if (state.open.empty() || state.open.front() != frame.number)
        throw Error(Reason::bad_argument,
                    "frame " + std::to_string(frame.number) + " is not the oldest open frame",
                    "submit each frame once, in the order in which next() returned them");
    // The data and the producer index go to different devices, so PCIe does not order them. Reading
    // a VRAM marker after the fence flushes the CPU's posted writes to the GPU before the card can
    // see the new index.
    detail::device_fence();
    const bool in_time = frame.number >= state.untouched();
    state.open.erase(state.open.begin());
    state.underruns += in_time ? 0 : 1;
    state.submitted = frame.number + 1;
    state.write_credit(state.submitted);
    return in_time;
}

WaitStatus PlayoutRing::drain(std::chrono::nanoseconds timeout) {
    auto& state = static_cast<PlayoutState&>(*state_);
    std::unique_lock lock(state.mutex);
    const std::uint64_t submitted = state.submitted;
    lock.unlock();
    const WaitStatus status = state.wait(submitted, timeout);
    state.check_marker();
    return status;
}

std::uint64_t PlayoutRing::underruns() const {
    const std::lock_guard lock(state_->mutex);
    return static_cast<const PlayoutState&>(*state_).underruns;
}

} // namespace p2p
