// SPDX-License-Identifier: MIT
// For each frame, the stream gets a wait, the application's work and a credit. The wait and the
// credit are each either one of libp2p's kernels or done by the host.
#include "ring/stream/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

StreamConsumer::Clock::duration StreamConsumer::slack(std::uint64_t goal) {
    const std::scoped_lock lock(pace_mutex_);
    const Clock::time_point now = Clock::now();
    if (goal > paced_frames_ && paced_frames_ != 0)
        period_ = (now - paced_at_) / (goal - paced_frames_);
    paced_frames_ = goal;
    paced_at_ = now;
    return period_ * (ahead_ * std::uint64_t{3} / 4);
}

WaitStatus StreamConsumer::wait_for_room(std::uint64_t goal, std::uint64_t number,
                                         Patience& patience) {
    if (host_waits()) {
        if (ring_->has_free_slot()) // the supervisor times this wait as it would the GPU's
            gate().waiting() = number + 1;
        return ring_->wait(goal, patience);
    }
    if (ring_->finished() >= goal || ring_->state() == RingState::stopped)
        return ring_->wait(goal, patience);

    // The GPU has work for some frames, so sleep through most of them, and then queue a batch.
    ring_->start_own_card();
    const Clock::duration spare = slack(goal);
    const bool sleeps = spare > 200us;
    if (sleeps)
        static_cast<void>(ring_->pause(std::min<nanoseconds>(spare, 12ms), patience));
    return ring_->wait(goal, patience, sleeps ? WaitPolicy::interrupt : WaitPolicy::adaptive);
}

void StreamConsumer::acquire(FrameInfo& frame, std::uint64_t unreleased, bool rehearsal) try {
    const NoCancel no_cancel;
    frame.data = gpu_.slots[frame.slot].handle.get();
    frame.size = memory().layout.frame_size;
    if (host_waits() && !rehearsal)
        return runtime().acquire();
    if (host_waits())
        runtime().then([this, unreleased] { wait_in_graph(unreleased); });
    else
        runtime().launch({Kernel::gate, gate().state(), frame.slot});
    runtime().barrier();
} catch (const Error& error) {
    ring_->fail(error);
    throw;
}

void StreamConsumer::wait_in_graph(std::uint64_t unreleased) noexcept {
    try {
        const std::uint64_t frames = gate().completed() + unreleased + 1;
        if (gate().host_status() == 0) {
            gate().waiting() = frames;
            Patience until_stop(forever, stopping_.get_token());
            if (ring_->wait(memory().needed(frames), until_stop) == WaitStatus::reached)
                return runtime().flush_bar();
        }
    } catch (const Error& error) {
        ring_->fail(error);
    }
    gate().host_status() = P2P_STREAM_CANCELLED;
}

void StreamConsumer::give_back(std::uint64_t from, std::uint64_t to) try {
    const NoCancel no_cancel;
    const bool aborted = (gate().orders() & P2P_STREAM_ABORT) != 0;
    if (ring_->is_forked() || (aborted && !memory().is_capture()))
        return;
    for (; from != to; ++from)
        queue_credit();
} catch (const Error& error) {
    ring_->fail(error);
}

void StreamConsumer::queue_credit() {
    if (!memory().is_capture())
        runtime().barrier();
    if (!host_waits())
        runtime().launch({Kernel::credit, gate().state()});
    if (!gpu_.credit.handle && runtime().is_capturing()) {
        runtime().then([this] { pass_credit(); });
    } else if (!gpu_.credit.handle) {
        runtime().then([relay = relay_] {
            const std::scoped_lock lock(relay->mutex);
            if (relay->consumer != nullptr)
                relay->consumer->pass_credit();
        });
    }
    runtime().submit();
}

void StreamConsumer::pass_credit() noexcept {
    if (host_waits() && gate().host_status() != 0)
        return;
    try {
        const std::uint64_t frames = gate().completed() + (host_waits() ? 1 : 0);
        if (!memory().is_capture())
            runtime().flush_bar();
        if (!ring_->has_failed())
            memory().write_credit(frames);
        if (host_waits())
            gate().completed() = frames;
    } catch (const Error& error) {
        ring_->fail(error);
    }
}

WaitStatus StreamConsumer::wait_for_frame(std::uint64_t number, Patience& patience) {
    if (ring_->state() != RingState::closed)
        runtime().submit(); // the gate's timeout runs only once the gate does
    return ring_->wait(memory().needed(number + 1), patience);
}

WaitStatus StreamConsumer::wait_for_gpu(std::uint64_t frames, bool held_too, Patience& patience) {
    const auto has_skipped = [&] {
        return (host_waits() ? gate().host_status() : gate().status()) != 0;
    };
    std::function<bool()> has_finished;
    // The GPU wakes nobody, so poll it, and less often the longer it takes.
    for (const Clock::time_point since = Clock::now();;) {
        // The count leaves out frames that are held, and all from the first that never came.
        if (!has_finished && (held_too || has_skipped()))
            has_finished = runtime().mark();
        if (has_finished ? has_finished() : gate().completed() >= frames)
            break;
        const Clock::duration waited = Clock::now() - since;
        if (waited < 50us)
            continue;
        if (const auto status = ring_->pause(std::min<nanoseconds>(waited / 8, 2ms), patience);
            status != WaitStatus::reached)
            return status;
    }
    ring_->check();
    return has_finished && has_skipped() ? WaitStatus::cancelled : WaitStatus::reached;
}

WaitStatus StreamConsumer::drain(std::uint64_t frames, bool held_too, Patience& patience) {
    if (gpu_.info.waiter == StreamWait::persistent)
        frames = gate().completed();
    WaitStatus status = held_too && frames != 0 ? wait_for_frame(frames - 1, patience)
                                                : ring_->wait(memory().needed(frames), patience);
    // After a stop, the GPU still has work for the frames that did come.
    if (status == WaitStatus::reached || ring_->state() == RingState::stopped)
        status = wait_for_gpu(frames, held_too, patience);
    if (memory().is_capture())
        return status;
    // No gate waits for the last frames, so the timeout has to be applied here.
    for (std::uint64_t read = memory().needed(frames) + 1;
         status == WaitStatus::reached && read <= frames; ++read) {
        const nanoseconds left = patience.left();
        Patience for_one(std::min(left, timeout_), patience.stop);
        status = ring_->wait(read, for_one);
        if (status == WaitStatus::timed_out && left > timeout_)
            ring_->fail(timeout_error(read - 1, memory().marker.word()));
        ring_->check();
    }
    return status;
}

} // namespace p2p::detail
