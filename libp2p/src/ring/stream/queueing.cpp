// SPDX-License-Identifier: MIT
// For each frame, the stream gets a wait, the application's work and a credit. The wait and the
// credit are each either one of libp2p's kernels or done by the host.
#include "marker/interruption.hpp"
#include "ring/stream/state.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

namespace {

nanoseconds left_of(nanoseconds timeout, StreamState::Clock::time_point start) {
    return timeout == forever
               ? forever
               : std::max(timeout, 0ns) -
                     std::min(std::max(timeout, 0ns), StreamState::Clock::now() - start);
}

} // namespace

std::uint64_t StreamState::needed(std::uint64_t frames) const {
    return direction == Direction::capture ? frames : frames - std::min(frames, slots.size());
}

std::uint64_t StreamState::needed_for_room() const {
    const std::uint64_t frames = needed(queued_ + 1);
    return host_waits() ? frames : frames - std::min<std::uint64_t>(frames, ahead_);
}

WaitStatus StreamState::wait_for_card(std::uint64_t frames, nanoseconds timeout,
                                      const WaitOptions& options) {
    WaitStatus status = WaitStatus::cancelled;
    try {
        status = wait(frames, timeout, options);
        if (host_waits())
            check_marker();
    } catch (const Error& error) {
        if (error.reason() == Reason::interrupted)
            throw;
        fail(error);
    }
    check();
    return status;
}

WaitStatus StreamState::wait_on_host(std::uint64_t frames, nanoseconds timeout) {
    gate().waiting() = frames; // the supervisor times this wait as it would the GPU's
    return wait_for_card(needed(frames), timeout, wait_options);
}

bool StreamState::wait_for_room(nanoseconds timeout) {
    if (host_waits())
        return wait_on_host(queued_ + 1, timeout) == WaitStatus::reached;
    const std::uint64_t goal = needed_for_room();
    const WaitStatus status = wait_for_card(goal, 0ns, wait_options);
    if (status != WaitStatus::timed_out || timeout <= 0ns)
        return status == WaitStatus::reached;

    // The GPU has work for some frames, so sleep through most of them, and then queue a batch.
    const Clock::time_point now = Clock::now();
    if (goal > paced_frames_ && paced_frames_ != 0)
        period_ = (now - paced_at_) / (goal - paced_frames_);
    paced_frames_ = goal;
    paced_at_ = now;
    const nanoseconds slack = period_ * (ahead_ * std::uint64_t{3} / 4);
    const bool sleeps = slack > 200us;
    if (sleeps)
        nap(std::min<nanoseconds>({slack, 12ms, timeout}));
    const WaitOptions options = {sleeps ? WaitPolicy::interrupt : WaitPolicy::adaptive,
                                 wait_options.stop};
    return wait_for_card(goal, left_of(timeout, now), options) == WaitStatus::reached;
}

std::optional<StreamFrame> StreamState::next(nanoseconds timeout) {
    std::unique_lock lock(queue_mutex_);
    if (gpu_->waiter == StreamWait::persistent)
        throw Error(Reason::bad_argument, "this ring's frames belong to a persistent kernel",
                    "call p2p_stream_wait() in that kernel");
    if (released_.size() == slots.size())
        throw Error(Reason::bad_argument, "every slot of the ring is held",
                    "destroy the oldest frame first, or give the ring more slots");
    lock.unlock();
    const bool capturing = runtime().is_capturing();
    if (!capturing && !wait_for_room(timeout))
        return std::nullopt;

    const NoCancel no_cancel;
    lock.lock();
    if (!capturing)
        captured_ = 0;
    StreamFrame frame;
    frame.number_ = queued_ + captured_;
    frame.slot_ = slot_of(frame.number_);
    frame.handle_ = gpu_->slots[frame.slot_].handle.get();
    frame.exceptions_ = std::uncaught_exceptions();
    try {
        queue_wait(frame.slot_, capturing);
    } catch (const Error& error) {
        fail(error);
        throw;
    }
    released_.push_back(false);
    ++(capturing ? captured_ : queued_);
    frame.ring_ = shared_from_this();
    const std::lock_guard state_lock(mutex);
    expect(needed_for_room());
    return frame;
}

void StreamState::queue_wait(std::uint32_t slot, bool capturing) {
    if (!host_waits()) {
        runtime().launch({Kernel::gate, gate().state(), slot});
        runtime().barrier();
    } else if (capturing) {
        runtime().then([this, held = released_.size()] { wait_in_graph(held); });
        runtime().barrier();
    } else {
        runtime().acquire();
    }
}

void StreamState::wait_in_graph(std::uint64_t held) noexcept {
    try {
        const std::uint64_t frames = gate().completed() + held + 1;
        // After a stop, frames that have already arrived still count, as they do for the GPU.
        if (gate().host_status() == 0 &&
            (wait_on_host(frames, forever) == WaitStatus::reached ||
             ((gate().orders() & P2P_STREAM_ABORT) == 0 && finished() >= needed(frames))))
            return runtime().flush_bar();
    } catch (const Error& error) {
        fail(error);
    }
    gate().host_status() = P2P_STREAM_CANCELLED;
}

void StreamState::release(const StreamFrame& frame) noexcept {
    if (depth_ != fork_depth())
        return;
    const NoCancel no_cancel;
    if (direction == Direction::playout && std::uncaught_exceptions() > frame.exceptions_)
        end_waits(P2P_STREAM_ABORT); // the frame is probably incomplete
    const std::lock_guard lock(queue_mutex_);
    released_[released_.size() - (queued_ + captured_ - frame.number_)] = true;
    for (; !released_.empty() && released_.front(); released_.pop_front()) {
        const bool aborted = (gate().orders() & P2P_STREAM_ABORT) != 0;
        try {
            if (!closed_ && !(aborted && direction == Direction::playout))
                queue_credit();
        } catch (const Error& error) {
            fail(error);
        }
    }
}

void StreamState::queue_credit() {
    if (direction == Direction::playout)
        runtime().barrier();
    if (!host_waits())
        runtime().launch({Kernel::credit, gate().state()});
    if (!gpu_->credit.handle && runtime().is_capturing()) {
        runtime().then([this] { pass_credit(); });
    } else if (!gpu_->credit.handle) {
        runtime().then([relay = relay_] {
            const std::lock_guard lock(relay->mutex);
            if (relay->ring != nullptr)
                relay->ring->pass_credit();
        });
    }
    runtime().submit();
}

void StreamState::pass_credit() noexcept {
    if (host_waits() && gate().host_status() != 0)
        return;
    try {
        const std::uint64_t frames = gate().completed() + (host_waits() ? 1 : 0);
        if (direction == Direction::playout)
            runtime().flush_bar();
        write_credit(frames);
        if (host_waits())
            gate().completed() = frames;
    } catch (const Error& error) {
        fail(error);
    }
}

bool StreamState::replay(std::uint32_t frames, nanoseconds timeout) {
    if (frames == 0 || frames % slots.size() != 0)
        throw Error(Reason::bad_argument,
                    "a graph of " + std::to_string(frames) + " frames does not end on slot " +
                        std::to_string(slots.size() - 1),
                    "capture a multiple of " + std::to_string(slots.size()) + " frames");
    if (holds_frames())
        throw Error(Reason::bad_argument, "a graph cannot be launched while a frame is held",
                    "destroy every frame first");
    if (!wait_for_room(timeout))
        return false;
    const std::scoped_lock lock(queue_mutex_, mutex);
    captured_ = 0;
    queued_ += frames;
    expect(needed_for_room());
    return true;
}

WaitStatus StreamState::drain(nanoseconds timeout) {
    const Clock::time_point begin = Clock::now();
    std::unique_lock lock(queue_mutex_);
    const std::uint64_t frames = gpu_->waiter == StreamWait::persistent
                                     ? gate().completed().load()
                                     : std::min(queued_, queued_ + captured_ - released_.size());
    lock.unlock();

    if (const WaitStatus status = wait_for_card(needed(frames), timeout, wait_options);
        status != WaitStatus::reached)
        return status;
    // The GPU wakes nobody, so poll it, and less often the longer it takes.
    for (const Clock::time_point since = Clock::now();;) {
        const nanoseconds left = left_of(timeout, begin);
        if (gate().completed() >= frames)
            break;
        check();
        if (stop.stop_requested())
            return WaitStatus::cancelled;
        if (left == 0ns)
            return WaitStatus::timed_out;
        if (const Clock::duration waited = Clock::now() - since; waited > 50us)
            nap(std::min<nanoseconds>({waited / 8, 2ms, left}));
    }
    if (direction == Direction::capture)
        return WaitStatus::reached;
    // No gate waits for the last frames, so the timeout has to be applied here.
    for (std::uint64_t read = needed(frames) + 1; read <= frames; ++read) {
        const nanoseconds left = left_of(timeout, begin);
        const WaitStatus status = wait_for_card(read, std::min(left, timeout_), wait_options);
        if (status == WaitStatus::timed_out && left > timeout_)
            fail(timeout_error(read - 1, marker.word()));
        check();
        if (status != WaitStatus::reached)
            return status;
    }
    return WaitStatus::reached;
}

std::optional<p2p_record> StreamState::record(const StreamFrame& frame, nanoseconds timeout) {
    static_cast<void>(records());
    std::unique_lock lock(queue_mutex_);
    if (!closed_)
        runtime().submit(); // the gate's timeout runs only once the gate does
    lock.unlock();
    if (wait_for_card(needed(frame.number_ + 1), timeout, wait_options) != WaitStatus::reached)
        return std::nullopt;
    return read_record(frame.slot_);
}

bool StreamState::holds_frames() {
    const std::lock_guard lock(queue_mutex_);
    return !released_.empty();
}

} // namespace p2p::detail
