// SPDX-License-Identifier: MIT
#pragma once

#include "ring/memory.hpp"
#include "runtime/rows.hpp"

#include <p2p/internal/ring_core.hpp>

namespace p2p::detail {

/// A card that pauses for this long in a playout that has ended is taken to have ended too.
inline constexpr std::chrono::seconds longest_pause{2};

/// What uses a ring's frames. This class is the CPU, and StreamConsumer overrides it for a GPU.
class Consumer : Immovable {
public:
    virtual ~Consumer() = default;

    [[nodiscard]] virtual const StreamInfo* stream() const { return nullptr; }
    /// Returns how many frames may be handed out before they have arrived.
    [[nodiscard]] virtual std::uint32_t ahead() const { return 0; }
    /// Returns whether frames that are taken now go into a graph.
    [[nodiscard]] virtual bool is_rehearsing() const { return false; }
    [[nodiscard]] virtual std::optional<std::uint64_t> completed() const { return std::nullopt; }
    /// Returns the credit that the card has been given.
    [[nodiscard]] virtual std::uint64_t credited() const { return ring_->memory().credited; }
    /// Returns whether the application's work has run behind a wait that failed.
    [[nodiscard]] virtual bool has_spoilt_work() const { return false; }
    /// Returns the sequence number of frame 0, once a GPU that waits has finished that frame.
    [[nodiscard]] virtual std::optional<std::uint64_t> first_sequence() const {
        return std::nullopt;
    }

    /// Begins at frame 0, when the ring is created and after each quiesce() but the last.
    virtual void begin(RingCore& ring) { ring_ = &ring; }
    /// Ends its own waits for frames that have not come, because a stop function may wait for it.
    virtual void before_stop() noexcept {}
    /// Is told of each state that the ring enters.
    virtual void follow(RingState /*state*/) noexcept {}
    /// Waits until it no longer uses the ring, which has been cancelled or has ended.
    virtual void quiesce() noexcept {}
    /// Is told when the application first gets the ring's failure.
    virtual void note_reported() {}
    /// Passes a failure of its own to the ring.
    virtual void poll() {}

    /// Waits until the card has finished `frames` frames. It also times out once the card has had
    /// the credit for them for `limit`.
    virtual WaitStatus wait_for_card(std::uint64_t frames, Patience& patience,
                                     std::chrono::nanoseconds limit) {
        Patience part(std::min(patience.left(), limit), patience.stop);
        return ring_->wait(frames, part);
    }
    /// Waits until the card has finished `goal` frames, in order to take more. If the patience is
    /// endless, it may time out by the ring's own timeout. `is_blocked` says that the application
    /// holds a slot that those frames need.
    virtual WaitStatus wait_for_room(std::uint64_t goal, Patience& patience, bool /*is_blocked*/) {
        return ring_->wait(goal, patience);
    }
    /// Waits until a frame that is held has arrived.
    virtual WaitStatus wait_for_frame(std::uint64_t /*number*/, Patience& /*patience*/) {
        return WaitStatus::reached;
    }
    /// Waits for the frames that were handed out before they had arrived.
    virtual WaitStatus keep_promises(Patience& /*patience*/) { return WaitStatus::reached; }
    /// Waits until the work that has been queued so far is done.
    virtual WaitStatus wait_until_idle(Patience& /*patience*/) { return WaitStatus::reached; }
    /// Waits until the first `frames` frames are done with. See RingCore::drain().
    virtual WaitStatus drain(std::uint64_t frames, Patience& patience) {
        return ring_->wait(ring_->memory().is_capture() ? 0 : frames, patience);
    }

    // The ring makes the calls that follow one at a time, in the order of the frames.
    /// Sets the frame's data to its first slot, and makes all of its frames usable.
    virtual void acquire(FrameInfo& frame, bool /*rehearsal*/) {
        const std::span<std::byte> data = ring_->memory().slots[frame.slot].data;
        frame.data = data.data();
        frame.size = data.size();
    }
    /// Undoes acquire() for the newest frame, which will be taken again.
    virtual void take_back(std::uint64_t /*number*/) {}
    /// Prepares the launch of a graph that takes these frames and gives them back.
    virtual void replay(std::uint64_t /*from*/, std::uint64_t /*to*/) {}
    /// Raises the credit. It `may_wait` if the application has frames to take without it.
    virtual void give_back(std::uint64_t /*from*/, std::uint64_t to, bool /*may_wait*/) {
        if (!ring_->has_failed() && !ring_->keeps_newest())
            ring_->memory().write_credit(to);
    }
    /// Gives any credit that give_back() has saved up.
    virtual void pay_credit() {}
    /// Does the same, so that completed() is exact.
    virtual void count_credit() {}

    // These are for Ranges. A buffer is a pointer or a cl_mem.
    /// Returns the buffer of the slots from `index * slots_each` on.
    [[nodiscard]] virtual std::shared_ptr<void> block(std::uint32_t index) const;
    virtual std::shared_ptr<void> allocate(std::uint64_t size);
    /// Returns whether part() accepts each multiple of `size` as its offset.
    [[nodiscard]] virtual bool can_split(std::uint64_t /*size*/) const { return true; }
    virtual std::shared_ptr<void> part(const std::shared_ptr<void>& buffer, std::uint64_t offset,
                                       std::uint64_t size);
    virtual void copy(const RowCopy& rows);
    /// Waits for the copies.
    virtual void finish_copies() {}

protected:
    RingCore* ring_ = nullptr;
};

} // namespace p2p::detail
