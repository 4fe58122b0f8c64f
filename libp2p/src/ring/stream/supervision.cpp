// SPDX-License-Identifier: MIT
// A waiting kernel cannot be killed, so it must be told to end. A thread that mostly sleeps tells
// it of a timeout or a revocation, and passes its failures to the application. The host keeps the
// time, because OpenCL has no clock, and the rate of AMD's differs between GPUs.
#include "ring/stream/state.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

StreamState::StreamState(const Peer& peer, StreamSetup setup, const StreamOptions& options)
    : RingState(peer, std::move(setup.memory), setup.options, options.direction),
      gpu_(std::move(setup.gpu)), timeout_(options.timeout), ahead_(options.ahead) {
    supervise();
}

StreamState::~StreamState() {
    supervisor_.reset();
    if (depth_ != fork_depth()) // a GPU's runtime does not survive fork()
        static_cast<void>(gpu_.release());
}

void StreamState::supervise() {
    relay_ = std::make_shared<Relay>();
    relay_->ring = this;
    {
        const std::lock_guard lock(mutex);
        expect(needed_for_room());
    }
    supervisor_.emplace("gpup2p-stream", [this] { return look(); });
}

StreamState::Clock::duration StreamState::look() {
    collect_status();
    try {
        // Read the clock first, so that a frame that came in time is never reported as late.
        const Clock::time_point now = Clock::now();
        const std::uint64_t waiting = gate().waiting();
        const std::uint64_t frames = finished();
        {
            const std::lock_guard lock(mutex);
            activity.note(frames, now);
        }
        if (waiting != watched_) {
            watched_ = waiting;
            watched_since_ = Clock::now();
        } else if (waiting != 0 && now - watched_since_ >= timeout_ && !host_waits()) {
            if (frames >= needed(waiting))
                arrived_unseen_ = waiting;
            // If that wait has ended meanwhile, no other takes this order for its own.
            constexpr unsigned long flags = (1U << P2P_STREAM_ORDER_BITS) - 1;
            unsigned long orders = gate().orders();
            gate().orders().compare_exchange_strong(orders, (orders & flags) |
                                                                waiting << P2P_STREAM_ORDER_BITS);
        } else if (now - watched_since_ >= timeout_ && frames < needed(waiting) &&
                   !stop.stop_requested()) {
            fail(timeout_error(needed(waiting) - 1, marker.word()));
        }
    } catch (const Error& error) {
        fail(error);
    }
    return failed_ ? 1h : std::clamp<Clock::duration>(timeout_ / 4, 1ms, 20ms);
}

Error StreamState::timeout_error(std::uint64_t frame, std::uint32_t seen) const {
    const auto target = static_cast<std::uint32_t>(start + frame + 1);
    const bool went_back = seen != target - 1;
    return {Reason::timed_out,
            "the card did not finish frame " + std::to_string(frame) + " within " +
                std::to_string(timeout_ / 1ms) + " ms; the marker is " + std::to_string(seen) +
                ", and must reach " + std::to_string(target),
            went_back ? "reset the ring before the card counts from the start again"
                      : "check that the card is running, or raise the ring's timeout"};
}

void StreamState::collect_status() {
    const unsigned status = gate().status();
    if (status == 0 || status == P2P_STREAM_CANCELLED || failed_)
        return;
    const std::uint32_t seen = gate().page().stream.seen;
    const std::uint64_t completed = gate().completed();
    if (status == P2P_STREAM_TIMED_OUT && arrived_unseen_ == gate().waiting()) {
        fail({Reason::timed_out,
              "the card has written its marker, but the waiting kernel does not see it",
              "have the card clear No Snoop in its writes, or let the host wait"});
    } else if (status == P2P_STREAM_TIMED_OUT) {
        fail(timeout_error(needed(gate().waiting()) - 1, seen));
    } else if (status == P2P_STREAM_OVERRUN) {
        fail(overrun(completed + static_cast<std::uint32_t>(seen - start - completed), completed));
    } else {
        fail(
            {Reason::bad_argument,
             "work for slot " + std::to_string(seen) + " was queued out of turn",
             "capture whole rounds of the ring's slots in a graph, and launch it at the slot where "
             "its capture began"});
    }
}

void StreamState::check() {
    collect_status();
    if (!failed_)
        return;
    const std::lock_guard lock(mutex);
    throw Error(failure_.value());
}

void StreamState::fail(const Error& error) {
    {
        const std::lock_guard lock(mutex);
        if (!failure_)
            failure_ = error;
        failed_ = true;
    }
    end_waits(P2P_STREAM_ABORT);
}

void StreamState::end_waits(unsigned long order) {
    gate().orders() |= order;
    stop.request_stop();
    const std::lock_guard lock(mutex);
    try {
        expect(expected);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): a revocation makes fd() readable too
    }
}

void StreamState::on_cancel() { gate().orders() |= P2P_STREAM_ABORT; }

void StreamState::before_start() {
    check();
    if (stop.stop_requested())
        throw Error(Reason::bad_argument, "the ring has been stopped or cancelled",
                    "reset it before you start the card again");
}

void StreamState::before_stop(bool closing) noexcept {
    if (depth_ != fork_depth())
        return;
    if (!closing)
        return end_waits(P2P_STREAM_NO_MORE_FRAMES);
    quiesce();
    const std::lock_guard lock(queue_mutex_);
    closed_ = true;
}

void StreamState::quiesce() noexcept {
    const NoCancel no_cancel;
    end_waits(P2P_STREAM_ABORT);
    supervisor_.reset();
    try {
        runtime().finish();
    } catch (const Error& error) { // the GPU's context has failed, so no kernel runs any more
        fail(error);
    }
    const std::lock_guard lock(relay_->mutex);
    relay_->ring = nullptr;
}

void StreamState::before_reset() { quiesce(); }

void StreamState::rewind() {
    gate().rewind();
    queued_ = captured_ = paced_frames_ = watched_ = 0;
    arrived_unseen_ = 0;
    failure_.reset();
    failed_ = false;
    supervise();
}

} // namespace p2p::detail
