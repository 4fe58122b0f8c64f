// SPDX-License-Identifier: MIT
// How a ring numbers its frames, hands them out and takes them back.
#include "ring/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

/// Returns the first frame whose slot a free-running card, having finished `done` frames, cannot
/// have reached. In playout the card counts as idle until its first marker write, so that the ring
/// can be filled before the card starts.
std::uint64_t first_safe(const RingMemory& memory, std::uint64_t done) {
    const std::uint64_t begun = done + memory.lead;
    if (memory.is_capture())
        return begun - std::min(begun, memory.slots.size());
    return done == 0 ? 0 : begun;
}

} // namespace

bool RingCore::has_free_slot() const {
    const std::uint64_t released = released_;
    return memory_->lead != 0 || next_ - released < memory_->slots.size();
}

void RingCore::require_free_slot() const {
    if (stream() != nullptr && !has_free_slot())
        throw Error(Reason::bad_argument, "every slot of the ring is held",
                    "destroy the oldest frame first, or give the ring more slots");
}

std::uint64_t RingCore::goal() const {
    const std::uint64_t frames = memory_->needed(next_ + 1);
    const bool runs_ahead = state_ != RingState::stopped && has_free_slot();
    return frames - std::min<std::uint64_t>(frames, runs_ahead ? consumer_->ahead() : 0);
}

WaitStatus RingCore::wait_for_room(std::unique_lock<std::mutex>& order, Patience& patience) {
    if (rehearsed_ != 0 && !held_.empty())
        throw Error(Reason::bad_argument, "a frame is still held from the capture of a graph",
                    "destroy every frame before the capture ends");
    if (rehearsed_ != 0)
        next_ = released_ = next_ - std::exchange(rehearsed_, 0);
    for (;;) {
        const std::uint64_t number = next_;
        order.unlock();
        const WaitStatus status = consumer_->wait_for_room(goal(), number, patience);
        order.lock();
        if (status != WaitStatus::reached)
            return status;
        if (state_ == RingState::closed)
            return WaitStatus::cancelled;
        if (next_ == number) // otherwise another thread has taken that frame
            return status;
    }
}

WaitStatus RingCore::next(FrameInfo& frame, Patience& patience) {
    if (stream() != nullptr && stream()->waiter == StreamWait::persistent)
        throw Error(Reason::bad_argument, "this ring's frames belong to a persistent kernel",
                    "call p2p_stream_wait() in that kernel");
    std::unique_lock order(order_);
    const bool rehearsal = state_ != RingState::closed && consumer_->is_rehearsing();
    if (const WaitStatus status = rehearsal ? WaitStatus::reached : wait_for_room(order, patience);
        status != WaitStatus::reached)
        return status;
    take(frame, rehearsal);
    arm_fd();
    return WaitStatus::reached;
}

void RingCore::take(FrameInfo& frame, bool rehearsal) {
    const RingMemory& memory = *memory_;
    const std::uint64_t done = memory.seen();
    const std::uint64_t due = next_;
    std::uint64_t number = due;
    // A reader that has fallen behind skips to the newest frame, because the oldest intact one
    // would be the next to be overwritten.
    if (const std::uint64_t safe = first_safe(memory, done); memory.lead != 0 && due < safe)
        number = memory.is_capture() ? done - 1 : safe;
    frame = {.number = number, .slot = std::uint32_t(number % times_.size())};

    if (stamped_ < done) {
        const auto now = std::chrono::steady_clock::now();
        for (auto each = std::max(stamped_, number); each < std::min(done, number + times_.size());)
            times_[each++ % times_.size()] = now;
        stamped_ = done;
    }
    consumer_->acquire(frame, number - released_, rehearsal);
    if (!memory.is_capture()) {
        counts_.dropped += number - due;
    } else if (number < done && !rehearsal) {
        frame.time = times_[frame.slot];
        if (consumer_->ahead() == 0)
            frame.report = read_report(number, number - due);
    }

    if (held_.empty())
        released_ = number;
    held_.push_back(number);
    next_ = number + 1;
    rehearsed_ += rehearsal ? 1 : 0;
    ++counts_.delivered;
    taken_at_depth_.store(fork_depth(), std::memory_order_relaxed);
}

std::vector<std::uint64_t>::iterator RingCore::find_held(std::uint64_t number) {
    const auto found = std::ranges::lower_bound(held_, number);
    if (found == held_.end() || *found != number)
        throw Error(Reason::bad_argument, "frame " + std::to_string(number) + " is not held",
                    "give back each frame once, and do not use it afterwards");
    return found;
}

bool RingCore::is_overtaken(std::uint64_t number) {
    // In capture, the caller's reads of the data must precede that of the marker. In playout, the
    // data and the credit go to different devices, so PCIe does not order them, but reading a
    // marker in VRAM flushes the CPU's posted writes to the GPU.
    device_fence();
    return number < first_safe(*memory_, finished());
}

bool RingCore::release(std::uint64_t number) {
    // A forked child that has taken no frame has only copies of its parent's frames.
    if (taken_at_depth_ != fork_depth() && !memory_->owner.is_this_process())
        return true;
    const bool on_cpu = stream() == nullptr;
    bool intact = false;
    try {
        intact = !on_cpu || !is_overtaken(number);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): check() reports the revocation
    }
    const std::scoped_lock order(order_);
    if (on_cpu && !memory_->is_capture() && (held_.empty() || held_.front() != number))
        throw Error(Reason::bad_argument,
                    "frame " + std::to_string(number) + " is not the oldest open frame",
                    "submit each frame once, in the order in which next() returned them");
    const bool was_full = !has_free_slot();
    held_.erase(find_held(number));
    (memory_->is_capture() ? counts_.overwritten : counts_.dropped) += intact ? 0 : 1;

    const std::uint64_t oldest = held_.empty() ? next_.load() : held_.front();
    const std::uint64_t before = released_.exchange(oldest);
    if (oldest != before && state_ != RingState::closed)
        consumer_->give_back(before, oldest);
    if (was_full && consumer_->ahead() != 0)
        arm_fd();
    return intact;
}

WaitStatus RingCore::replay(std::uint32_t frames, Patience& patience) {
    const std::size_t slots = memory_->slots.size();
    if (frames == 0 || frames % slots != 0)
        throw Error(Reason::bad_argument,
                    "a graph of " + std::to_string(frames) + " frames does not end on slot " +
                        std::to_string(slots - 1),
                    "capture a multiple of " + std::to_string(slots) + " frames");
    std::unique_lock order(order_);
    if (!held_.empty())
        throw Error(Reason::bad_argument, "a graph cannot be launched while a frame is held",
                    "destroy every frame first");
    const WaitStatus status = wait_for_room(order, patience);
    if (status == WaitStatus::reached) {
        released_ = next_ += frames;
        arm_fd();
    }
    return status;
}

WaitStatus RingCore::drain(Patience& patience, bool held_too) {
    std::unique_lock order(order_);
    const std::uint64_t taken = next_ - rehearsed_;
    const std::uint64_t frames = held_too ? taken : std::min(taken, released_.load());
    order.unlock();
    return consumer_->drain(frames, held_too, patience);
}

Error RingCore::timeout_error(std::chrono::nanoseconds timeout) const {
    const std::string frame = "frame " + std::to_string(next_);
    if (!has_free_slot())
        return {Reason::timed_out,
                frame + " has no slot, because frame " + std::to_string(released_) +
                    " or an array made from it is still in use",
                "copy the frames that you keep, or give the ring more slots"};
    return {Reason::timed_out,
            "the card did not finish " + frame + " within " + std::to_string(timeout / 1ms) + " ms",
            "check that the card is running, or raise the ring's timeout"};
}

std::uint64_t RingCore::completed() const { return consumer_->completed().value_or(next_); }

} // namespace p2p::detail
