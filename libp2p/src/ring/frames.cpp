// SPDX-License-Identifier: MIT
// How a ring numbers its frames, hands them out and takes them back.
#include "ring/consumer.hpp"
#include "ring/stats/meter.hpp"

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

std::uint64_t RingCore::goal(std::uint32_t frames) const {
    const bool runs_ahead = state_ != RingState::stopped && has_free_slot();
    const std::uint64_t ahead = runs_ahead ? consumer_->ahead() : 0;
    const std::uint64_t needed = memory_->needed(next_ + (ahead != 0 ? 1 : frames));
    return needed - std::min(needed, ahead);
}

WaitStatus RingCore::wait_for_room(std::unique_lock<std::mutex>& order, Patience& patience,
                                   std::uint32_t frames) {
    overdue_.reset();
    if (rehearsed_ != 0 && !held_.empty())
        throw Error(Reason::bad_argument, "a frame is still held from the capture of a graph",
                    "destroy every frame before the capture ends");
    if (rehearsed_ != 0)
        next_ = released_ = next_ - std::exchange(rehearsed_, 0);
    for (;;) {
        const std::uint64_t number = next_;
        order.unlock();
        const WaitStatus status = consumer_->wait_for_room(goal(frames), patience);
        order.lock();
        if (status != WaitStatus::reached)
            return status;
        if (state_ == RingState::closed)
            return WaitStatus::cancelled;
        if (next_ == number) // otherwise another thread has taken that frame
            return status;
    }
}

WaitStatus RingCore::next(FrameInfo& frame, Patience& patience, bool allow_graph, Batch /*batch*/) {
    require_owner();
    if (stream() != nullptr && stream()->waiter == StreamWait::persistent)
        throw Error(Reason::bad_argument, "this ring's frames belong to a persistent kernel",
                    "call p2p_stream_wait() in that kernel");
    std::unique_lock order(order_);
    const bool rehearsal = state_ != RingState::closed && consumer_->is_rehearsing();
    if (rehearsal && !allow_graph)
        throw Error(
            Reason::unsupported,
            "the ring's stream is capturing a graph, whose launches would get no new frames",
            "capture the graph on an array of your own, and copy each frame into that");
    const WaitStatus status = rehearsal ? WaitStatus::reached : wait_for_room(order, patience, 1);
    if (status == WaitStatus::timed_out && patience.is_endless())
        throw timeout_error(stream()->timeout);
    if (status != WaitStatus::reached)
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
    consumer_->acquire(frame, rehearsal);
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
    counts_.delivered += rehearsal ? 0 : 1;
    if (!rehearsal)
        meter_->note_taken(frame);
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
    if (is_copy())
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
    check_discarded();
    give_back();
    if (was_full && consumer_->ahead() != 0)
        arm_fd();
    return intact;
}

void RingCore::give_back() {
    const std::uint64_t oldest = held_.empty() ? next_.load() : held_.front();
    const std::uint64_t before = released_.exchange(oldest);
    if (oldest != before && state_ != RingState::closed)
        consumer_->give_back(before, oldest);
}

void RingCore::discard(std::uint64_t number) {
    if (is_copy())
        return;
    const std::scoped_lock order(order_);
    static_cast<void>(find_held(number));
    if (memory_->is_capture() || std::ranges::count(discarded_, number) != 0)
        throw Error(Reason::bad_argument, "frame " + std::to_string(number) + " is no open slot",
                    "discard only a frame to play, and only once");
    discarded_.push_back(number);
    while (rehearsed_ == 0 && std::erase(discarded_, next_ - 1) != 0) {
        held_.pop_back();
        consumer_->take_back(--next_);
        --counts_.delivered;
    }
    check_discarded();
    give_back();
    arm_fd();
}

void RingCore::check_discarded() {
    if (discarded_.empty())
        return;
    const std::uint64_t first = std::ranges::min(discarded_);
    if (rehearsed_ == 0 && std::uint64_t(held_.end() - find_held(first)) == next_ - first)
        return;
    fail({Reason::bad_argument,
          "frame " + std::to_string(first) + " was not filled, and the card cannot skip it",
          "fill every frame before the last one that you send"});
    for (const std::uint64_t number : std::exchange(discarded_, {}))
        held_.erase(find_held(number));
}

WaitStatus RingCore::replay(std::uint32_t frames, Patience& patience) {
    const std::size_t slots = memory_->slots.size();
    if (frames == 0 || frames % slots != 0)
        throw Error(Reason::bad_argument,
                    "a graph of " + std::to_string(frames) + " frames does not end on slot " +
                        std::to_string(slots - 1),
                    "capture a multiple of " + std::to_string(slots) + " frames");
    const bool host_waits = consumer_->ahead() == 0;
    if (host_waits && frames != slots)
        throw Error(Reason::bad_argument,
                    "the host cannot wait for " + std::to_string(frames) + " frames in " +
                        std::to_string(slots) + " slots before it launches the graph",
                    "ask for the GPU's wait, or capture one frame for each slot");
    require_owner();
    std::unique_lock order(order_);
    if (!held_.empty())
        throw Error(Reason::bad_argument, "a graph cannot be launched while a frame is held",
                    "destroy every frame first");
    const WaitStatus status = wait_for_room(order, patience, frames);
    if (status == WaitStatus::timed_out && patience.is_endless())
        overdue_ = timeout_error(stream()->timeout);
    if (status != WaitStatus::reached)
        return status;
    consumer_->replay(next_, next_ + frames);
    for (std::uint32_t i = 0; i < frames && host_waits && memory_->is_capture(); ++i)
        read_report(next_ + i, 0);
    released_ = next_ += frames;
    counts_.delivered += frames;
    arm_fd();
    return status;
}

WaitStatus RingCore::drain(Patience& patience) {
    require_owner();
    std::unique_lock order(order_);
    if (const std::optional<Error> error = std::exchange(overdue_, std::nullopt))
        throw Error(*error);
    const std::uint64_t frames = std::min(next_ - rehearsed_, released_.load());
    order.unlock();
    return consumer_->drain(frames, patience);
}

Error RingCore::timeout_error(std::chrono::nanoseconds timeout) const {
    if (has_free_slot())
        return late_error(memory_->seen(), timeout, memory_->marker.word());
    return {Reason::timed_out,
            "frame " + std::to_string(next_) + " has no slot, because frame " +
                std::to_string(released_) + " or an array made from it is still in use",
            "copy the frames that you keep, or give the ring more slots"};
}

Error RingCore::late_error(std::uint64_t frame, std::chrono::nanoseconds timeout,
                           std::uint32_t seen) const {
    const auto target = static_cast<std::uint32_t>(memory_->start + frame + 1);
    const bool went_back = target - 1 - seen - 1 < 1U << 31U;
    return {Reason::timed_out,
            "the card did not finish frame " + std::to_string(frame) + " within " +
                std::to_string(timeout / 1ms) + " ms; the marker is " + std::to_string(seen) +
                ", and must reach " + std::to_string(target),
            went_back ? "reset the ring before the card counts from the start again"
                      : "check that the card is running, or raise the ring's timeout"};
}

std::uint64_t RingCore::completed() const { return consumer_->completed().value_or(next_); }

} // namespace p2p::detail
