// SPDX-License-Identifier: MIT
// For each frame, the stream gets a wait, the application's work and a credit. The wait is one of
// libp2p's kernels, or only a flush of the caches if the host has waited.
#include "ring/stream/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

namespace {

/// How often a wait that depends on the GPU asks the runtime whether the stream has failed.
constexpr nanoseconds between_checks = 50ms;

} // namespace

StreamConsumer::Clock::duration StreamConsumer::slack(std::uint64_t goal) {
    const std::scoped_lock lock(pace_mutex_);
    const Clock::time_point now = Clock::now();
    const Clock::duration before = period_;
    if (goal > paced_frames_ && paced_frames_ != 0)
        period_ = (now - paced_at_) / (goal - paced_frames_);
    paced_frames_ = goal;
    paced_at_ = now;
    // One long interval may be a pause of the application, during which the GPU ran out of work.
    return std::min(before, period_) * (options_.ahead * std::uint64_t{3} / 4);
}

WaitStatus StreamConsumer::wait_with(std::uint64_t frames, Patience& patience, nanoseconds limit,
                                     std::optional<WaitPolicy> policy) {
    if (memory().seen() >= frames)
        return ring_->wait(frames, patience);
    for (;;) {
        // The card is not late while it waits for a credit that the stream has yet to give.
        const std::uint64_t credit = credited();
        const bool is_starved = memory().allowed(credit) < frames && credit < expected_;
        const nanoseconds left = patience.left();
        const nanoseconds length = is_starved ? between_checks : limit;
        Patience part(std::min(left, length), patience.stop);
        const WaitStatus status = ring_->wait(frames, part, policy);
        if (status != WaitStatus::timed_out || !is_starved)
            return status;
        if (left > 0ns)
            check_stream();
        if (left <= length)
            return status;
    }
}

WaitStatus StreamConsumer::wait_for_card(std::uint64_t frames, Patience& patience,
                                         nanoseconds limit) {
    return wait_with(frames, patience, limit, std::nullopt);
}

WaitStatus StreamConsumer::wait_for_room(std::uint64_t goal, Patience& patience, bool is_blocked) {
    follow_graph();
    // A gate has its own clock, but none runs while the application holds the slot.
    const bool is_timed = patience.is_endless() && (host_waits() || is_blocked);
    const nanoseconds limit = is_timed ? timeout() : forever;
    while (host_waits() || ring_->checked_count() >= goal || ring_->state() == RingState::stopped) {
        // The timeout is for each frame of a batch.
        const std::uint64_t before = memory().seen();
        const WaitStatus status = wait_for_card(goal, patience, limit);
        if (status != WaitStatus::timed_out || !is_timed || memory().seen() == before)
            return status;
    }

    // The GPU has work for some frames, so sleep through most of them, and then queue a batch.
    ring_->start_own_card();
    const Clock::duration spare = slack(goal);
    const bool sleeps = spare > 200us;
    if (sleeps)
        static_cast<void>(ring_->pause(std::min<nanoseconds>(spare, 12ms), patience));
    return wait_with(goal, patience, limit, sleeps ? WaitPolicy::interrupt : WaitPolicy::adaptive);
}

void StreamConsumer::promise(std::uint64_t frames) {
    handed_out_ = frames;
    if (const std::uint64_t needed = memory().needed(frames); needed > memory().seen())
        promised_ = needed;
}

StreamSlot StreamConsumer::slot(std::uint64_t frame) {
    const auto index = std::uint32_t(frame % slots_.size());
    const std::uint32_t each = memory().slots_each;
    if (!slots_[index])
        slots_[index] =
            each == 1 ? block(index)
                      : part(block(index / each), index % each * memory().stride, memory().stride);
    return {index, slots_[index].get()};
}

void StreamConsumer::acquire(FrameInfo& frame, bool rehearsal) try {
    const NoCancel no_cancel;
    const std::uint64_t end = frame.number + frame.frames;
    if (frame.frames == 1)
        frame.data = slot(frame.number).handle;
    frame.size = memory().layout.frame_size;
    if (rehearsal) {
        has_graph_ = true;
        streak_ = 0;
    }
    if (host_waits() && !rehearsal) {
        // One flush serves all frames that have arrived before it.
        if (const std::uint64_t seen = memory().seen(); end > flushed_ || !memory().is_capture()) {
            runtime().acquire();
            flushed_ = seen;
        }
        return;
    }
    if (host_waits()) {
        if (std::exchange(last_rehearsed_, frame.number + 1) != frame.number ||
            graph_slots_.empty())
            graph_slots_.push_back(frame.slot);
        return;
    }
    if (!rehearsal)
        promise(end);
    // A frame has its gate already if it is repeated, or has been discarded once.
    const std::uint64_t first = rehearsal ? frame.number : std::max(frame.number, gated_);
    if (first >= end)
        return;
    runtime().launch({Kernel::gate, gate().state(), std::uint32_t(first % slots_.size()),
                      rehearsal ? 0 : P2P_TURN(first), std::uint32_t(end - first)});
    runtime().barrier();
    gated_ = rehearsal ? gated_ : end;
} catch (const Error& error) {
    ring_->fail(error);
    throw;
}

void StreamConsumer::take_back(std::uint64_t number) {
    handed_out_ = std::min(handed_out_.load(), number);
    promised_ = std::min(promised_.load(), memory().needed(number));
}

void StreamConsumer::replay(std::uint64_t from, std::uint64_t to) {
    if (!host_waits()) {
        promise(to);
        return expect(to);
    }
    if (std::ranges::count(graph_slots_, from % memory().slots.size()) == 0)
        throw error_of(P2P_STREAM_WRONG_SLOT);
    runtime().acquire();
    launched_ = to;
}

WaitStatus StreamConsumer::wait_for_frame(std::uint64_t number, Patience& patience) {
    if (host_waits() && memory().seen() >= memory().needed(number + 1))
        return WaitStatus::reached;
    if (ring_->state() != RingState::closed)
        runtime().submit(); // the gate's timeout runs only once the gate does
    return wait_for_card(memory().needed(number + 1), patience, forever);
}

WaitStatus StreamConsumer::keep_promises(Patience& patience) {
    follow_graph();
    // A source that may be idle for any time must not keep the program from ending.
    const nanoseconds limit = timeout() < longest_gate ? forever : RingOptions().timeout;
    WaitStatus status = WaitStatus::reached;
    while (status == WaitStatus::reached && ring_->checked_count() < promised_) {
        runtime().submit();
        status = wait_for_card(std::min(memory().seen() + 1, promised_.load()), patience, limit);
    }
    return status;
}

WaitStatus StreamConsumer::wait_for_work(std::uint64_t frames, Patience& patience) {
    const WaitStatus status = wait_for_card(memory().needed(frames), patience, forever);
    return status == WaitStatus::reached ? poll_gpu([&] { return progress() >= frames; }, patience)
                                         : status;
}

WaitStatus StreamConsumer::wait_until_idle(Patience& patience) {
    ring_->start_own_card();
    return runtime().is_idle() ? WaitStatus::reached : poll_gpu(runtime().mark(), patience);
}

WaitStatus StreamConsumer::poll_gpu(const std::function<bool()>& is_done, Patience& patience) {
    // Poll less often the longer it takes.
    const Clock::time_point since = Clock::now();
    for (Clock::duration checked = {}; !is_done();) {
        const Clock::duration waited = Clock::now() - since;
        if (waited < 50us)
            continue;
        const WaitStatus status = ring_->pause(std::min<nanoseconds>(waited / 8, 2ms), patience);
        if (status == WaitStatus::cancelled)
            return status;
        if (status == WaitStatus::timed_out || waited - checked >= between_checks) {
            check_stream();
            checked = waited;
        }
        if (status == WaitStatus::timed_out)
            return status;
    }
    ring_->check();
    return WaitStatus::reached;
}

WaitStatus StreamConsumer::drain(std::uint64_t frames, Patience& patience) try {
    follow_graph();
    if (gpu_.info.waiter == StreamWait::persistent)
        frames = progress();
    WaitStatus status = wait_for_work(frames, patience);
    // No gate waits for the last frames of a playout, so the timeout has to be applied here.
    for (std::uint64_t read = memory().needed(frames) + 1;
         status == WaitStatus::reached && read <= frames; ++read) {
        status = wait_for_card(read, patience, patience.is_endless() ? timeout() : forever);
        if (status == WaitStatus::timed_out && patience.is_endless())
            throw ring_->late_error(read - 1, timeout(), memory().marker.word());
    }
    return status;
} catch (const Error&) {
    // The gates have been told to end, and the caller may want the frames that did come.
    if (promised_ > arrived_in_time_)
        runtime().finish();
    throw;
}

} // namespace p2p::detail
