// SPDX-License-Identifier: MIT
// How a ring numbers its frames, and hands them out.
#include "ring/ranges.hpp"
#include "ring/skimmer.hpp"
#include "ring/stats/meter.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

bool RingCore::has_free_slot(std::uint32_t frames) const {
    const std::uint64_t oldest = oldest_held_;
    return memory_->lead != 0 || next_ + frames - oldest <= memory_->slots.size();
}

void RingCore::require_free_slot(Batch batch) const {
    if (stream() == nullptr || batch.overlap >= batch.frames || batch.frames > times_.size() ||
        has_free_slot(batch.frames))
        return;
    const std::scoped_lock order(order_);
    if (!has_free_slot(batch.frames - std::min(batch.overlap, kept_)))
        throw Error(Reason::bad_argument,
                    batch.frames == 1 ? "every slot of the ring is held"
                                      : "the batch needs a slot that is held",
                    "destroy the oldest frame first, or give the ring more slots");
}

std::uint64_t RingCore::goal(std::uint32_t frames) const {
    const bool runs_ahead = state_ != RingState::stopped && has_free_slot();
    const std::uint64_t ahead = runs_ahead ? consumer_->ahead() : 0;
    const std::uint64_t needed = memory_->needed(next_ + (ahead != 0 ? 1 : frames));
    return needed - std::min(needed, ahead);
}

void RingCore::check_request(Batch batch) {
    const auto refuse = [&](const std::string& cause, const std::string& cure) {
        throw Error(Reason::bad_argument,
                    "a batch of " + std::to_string(batch.frames) + " frames with an overlap of " +
                        std::to_string(batch.overlap) + " " + cause,
                    cure);
    };
    if (stream() != nullptr && stream()->waiter == StreamWait::persistent)
        throw Error(Reason::bad_argument, "this ring's frames belong to a persistent kernel",
                    "call p2p_stream_wait() in that kernel");
    if (is_running_)
        throw Error(Reason::bad_argument, "run() is taking this ring's frames",
                    "wait until it has returned");
    if (batch.frames == 1 && batch.overlap == 0)
        return;
    if (batch.overlap >= batch.frames)
        refuse("has no new frame", "ask for more frames than the overlap");
    // A reader that a free-running card overtakes must land beyond the frames that it has had.
    const std::uint64_t needed =
        std::uint64_t{batch.frames} + (memory_->lead != 0 ? memory_->lead + batch.overlap : 0);
    if (needed > times_.size())
        refuse("does not fit in " + std::to_string(times_.size()) + " slots",
               "give the ring at least " + std::to_string(needed));
    if (batch.overlap != 0 && !memory_->is_capture())
        refuse("cannot be played", "ask for no overlap");
    if (keeps_newest())
        refuse("needs more than the newest frame", "let the ring keep every frame");
    static_cast<void>(ranges_->frame_size());
}

void RingCore::tidy(std::uint32_t overlap) {
    overdue_.reset();
    if (rehearsed_ != 0 && !held_->empty())
        throw Error(Reason::bad_argument, "a frame is still held from the capture of a graph",
                    "destroy every frame before the capture ends");
    if (rehearsed_ != 0)
        next_ = released_ = oldest_held_ = next_ - std::exchange(rehearsed_, 0);
    if (kept_ > overlap) {
        kept_ = overlap;
        give_back();
    }
}

WaitStatus RingCore::wait_for_room(std::unique_lock<std::mutex>& order, Patience& patience,
                                   Batch batch) {
    for (;;) {
        tidy(batch.overlap);
        const std::pair position(next_.load(), kept_);
        const std::uint32_t frames = batch.frames - kept_;
        // A gate must not be queued in front of the credit that its frames need.
        const bool is_blocked = batch.frames <= times_.size() && !has_free_slot(frames);
        const std::uint64_t wanted = is_blocked ? memory_->needed(next_ + frames) : goal(frames);
        awaited_ = wanted;
        if (memory_->seen() < wanted)
            consumer_->pay_credit();
        order.unlock();
        WaitStatus status = WaitStatus::reached;
        if (keeps_newest()) // a frame that is chosen now would age in the stream
            status = consumer_->wait_until_idle(patience);
        if (status == WaitStatus::reached)
            status = consumer_->wait_for_room(wanted, patience, is_blocked);
        order.lock();
        if (status != WaitStatus::reached)
            return status;
        if (state_ == RingState::closed)
            return WaitStatus::cancelled;
        if (position == std::pair(next_.load(), kept_)) // or another thread has taken those frames
            return status;
    }
}

WaitStatus RingCore::next(FrameInfo& frame, Patience& patience, bool allow_graph, Batch batch) {
    require_owner();
    std::unique_lock order(order_);
    check_request(batch);
    const bool rehearsal = state_ != RingState::closed && consumer_->is_rehearsing();
    if (rehearsal && (!allow_graph || batch.frames != 1 || kept_ != 0 || keeps_newest()))
        throw Error(
            Reason::unsupported,
            "the ring's stream is capturing a graph, whose launches would get no new frames",
            "capture the graph on an array of your own, and copy each frame into that");
    const WaitStatus status =
        rehearsal ? WaitStatus::reached : wait_for_room(order, patience, batch);
    if (status == WaitStatus::timed_out && patience.is_endless())
        throw timeout_error(stream()->timeout, batch.frames - kept_);
    if (status != WaitStatus::reached)
        return status;
    if (keeps_newest())
        take_newest(frame);
    else
        take(frame, batch, rehearsal);
    arm_fd();
    return WaitStatus::reached;
}

void RingCore::take(FrameInfo& frame, Batch batch, bool rehearsal) {
    const RingMemory& memory = *memory_;
    const std::uint64_t done = memory.seen();
    const std::uint64_t due = next_;
    frame = {.number = due - kept_, .frames = batch.frames, .repeated = kept_};
    // A reader that has fallen behind skips to the newest frame, because the oldest intact one
    // would be the next to be overwritten.
    if (const std::uint64_t safe = memory.first_safe(done); memory.lead != 0 && frame.number < safe)
        frame = {.number = memory.is_capture() ? done - batch.frames : safe,
                 .frames = batch.frames};
    frame.slot = std::uint32_t(frame.number % times_.size());
    const std::uint64_t end = frame.number + frame.frames;
    const std::uint64_t skipped = frame.number + frame.repeated - due;

    if (stamped_ < done) {
        const auto now = std::chrono::steady_clock::now();
        for (auto each = std::max(stamped_, frame.number);
             each < std::min(done, frame.number + times_.size());)
            times_[each++ % times_.size()] = now;
        stamped_ = done;
    }
    consumer_->acquire(frame, rehearsal);
    Held held = {frame.number, frame.frames};
    if (frame.frames != 1) {
        held.range = ranges_->of(frame.number, batch);
        frame.data = held.range.handle.get();
        frame.size = frame.frames * ranges_->frame_size();
    }
    if (!memory.is_capture()) {
        dropped_.add(skipped);
    } else if (end <= done && !rehearsal) {
        frame.time = times_[(end - 1) % times_.size()];
        if (consumer_->ahead() == 0)
            frame.report = read_report(frame, skipped);
    }

    if (held_->empty()) {
        released_ = frame.number;
        oldest_held_ = frame.number;
    }
    kept_ = batch.overlap;
    next_ = end;
    hold(frame, std::move(held), rehearsal);
}

void RingCore::take_newest(FrameInfo& frame) try {
    // A free-running card may reach the slot during the copy, and a newer frame is then there.
    constexpr int attempts = 4;
    Held held;
    bool is_torn = true;
    for (int attempt = 1; is_torn && attempt <= attempts; ++attempt) {
        skimmer_->take([&](std::uint64_t number, std::chrono::steady_clock::time_point time) {
            frame = {.number = number, .slot = std::uint32_t(number % times_.size()), .time = time};
            consumer_->acquire(frame, false);
            held = {.number = number, .record = memory_->read_record(frame.slot)};
            held.range = ranges_->copy_of(number, {});
            consumer_->finish_copies();
            device_fence();
            is_torn = number < memory_->first_safe(finished());
        });
    }
    frame.data = held.range.handle.get();
    if (is_torn)
        held.record = {.flags = P2P_RECORD_ERROR};
    frame.report = interpret(frame.number, held.record);
    frame.report->dropped_before += frame.number - next_;
    dropped_.add(frame.number - next_);
    damaged_.add(frame.report->damaged ? 1 : 0);
    next_ = frame.number + 1;
    oldest_held_ = frame.number + 1;
    hold(frame, std::move(held), false);
} catch (const Error& error) {
    fail(error);
    check();
}

void RingCore::hold(FrameInfo& frame, Held held, bool rehearsal) {
    frame.copy = held.range.copy;
    held_->add(std::move(held));
    if (rehearsal) {
        ++rehearsed_;
        return;
    }
    delivered_.add(frame.frames - frame.repeated);
    meter_->note_taken(frame);
}

void RingCore::pass(std::uint64_t frames) {
    released_ = oldest_held_ = next_ += frames;
    delivered_.add(frames);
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
    if (keeps_newest() || is_running_)
        throw Error(Reason::bad_argument, "a graph cannot take this ring's frames",
                    "let the ring keep every frame, and do not call run() meanwhile");
    if (!held_->empty())
        throw Error(Reason::bad_argument, "a graph cannot be launched while a frame is held",
                    "destroy every frame first");
    const WaitStatus status = wait_for_room(order, patience, {frames});
    if (status == WaitStatus::timed_out && patience.is_endless())
        overdue_ = timeout_error(stream()->timeout);
    if (status != WaitStatus::reached)
        return status;
    consumer_->pay_credit();
    consumer_->replay(next_, next_ + frames);
    if (host_waits && memory_->is_capture())
        read_report({.number = next_, .frames = frames}, 0);
    pass(frames);
    arm_fd();
    return status;
}

WaitStatus RingCore::drain(Patience& patience) {
    require_owner();
    std::unique_lock order(order_);
    if (const std::optional<Error> error = std::exchange(overdue_, std::nullopt))
        throw Error(*error);
    const std::uint64_t frames = std::min(next_ - rehearsed_, released_.load());
    consumer_->pay_credit();
    order.unlock();
    return consumer_->drain(frames, patience);
}

Error RingCore::timeout_error(std::chrono::nanoseconds timeout, std::uint32_t frames) const {
    if (has_free_slot(frames))
        return late_error(memory_->seen(), timeout, memory_->marker.word());
    return {Reason::timed_out,
            "frame " + std::to_string(oldest_held_ + times_.size()) +
                " has no slot, because frame " + std::to_string(oldest_held_) +
                " or an array made from it is still in use",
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

std::uint64_t RingCore::completed() const {
    if (!is_forked()) {
        const std::scoped_lock order(order_);
        consumer_->count_credit();
    }
    return consumer_->completed().value_or(next_);
}

} // namespace p2p::detail
