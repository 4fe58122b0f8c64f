// SPDX-License-Identifier: MIT
// A waiting kernel cannot be killed, so it must be told to end. A thread that mostly sleeps tells
// it of a timeout or a revocation, and passes its failures to the ring. The host keeps the time,
// because OpenCL has no clock, and the rate of AMD's differs between GPUs.
#include "ring/stream/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

void StreamConsumer::begin(RingCore& ring) {
    if (std::exchange(ring_, &ring) != nullptr)
        gate().rewind();
    paced_frames_ = watched_ = arrived_unseen_ = 0;
    stopping_ = {};
    relay_ = std::make_shared<Relay>();
    relay_->consumer = this;
    supervisor_.emplace("gpup2p-stream", [this] { return supervise(); });
}

void StreamConsumer::follow(RingState state) noexcept {
    if (ring_->is_forked() || state == RingState::idle || state == RingState::running)
        return;
    gate().orders() |= state == RingState::stopped ? P2P_STREAM_NO_MORE_FRAMES : P2P_STREAM_ABORT;
}

void StreamConsumer::before_stop() noexcept {
    follow(RingState::stopped);
    stopping_.request_stop();
}

void StreamConsumer::quiesce() noexcept {
    if (ring_->is_forked())
        return;
    const NoCancel no_cancel;
    supervisor_.reset();
    try {
        runtime().finish();
    } catch (const Error& error) { // the GPU's context has failed, so no kernel runs any more
        ring_->fail(error);
    }
    const std::scoped_lock lock(relay_->mutex);
    relay_->consumer = nullptr;
}

StreamConsumer::Clock::duration StreamConsumer::supervise() {
    poll();
    try {
        // Read the clock first, so that a frame that came in time is never reported as late.
        const Clock::time_point now = Clock::now();
        const std::uint64_t waiting = gate().waiting();
        const std::uint64_t frames = ring_->finished();
        const bool is_missing = frames < memory().needed(waiting);
        const bool is_ending = gate().orders() % (1U << P2P_STREAM_ORDER_BITS) != 0;
        if (is_missing && !is_ending)
            ring_->check_card(memory().needed(waiting));
        if (waiting != watched_) {
            watched_ = waiting;
            watched_since_ = Clock::now();
        } else if (waiting != 0 && now - watched_since_ >= timeout_ && !host_waits()) {
            if (!is_missing)
                arrived_unseen_ = waiting;
            // If that wait has ended meanwhile, no other takes this order for its own.
            constexpr unsigned long flags = (1U << P2P_STREAM_ORDER_BITS) - 1;
            unsigned long orders = gate().orders();
            gate().orders().compare_exchange_strong(orders, (orders & flags) |
                                                                waiting << P2P_STREAM_ORDER_BITS);
        } else if (now - watched_since_ >= timeout_ && is_missing && !is_ending) {
            ring_->fail(timeout_error(memory().needed(waiting) - 1, memory().marker.word()));
        }
    } catch (const Error& error) {
        ring_->fail(error);
    }
    return ring_->state() == RingState::failed
               ? 1h
               : std::clamp<Clock::duration>(timeout_ / 4, 1ms, 20ms);
}

Error StreamConsumer::timeout_error(std::uint64_t frame, std::uint32_t seen) const {
    const auto target = static_cast<std::uint32_t>(memory().start + frame + 1);
    const bool went_back = seen != target - 1;
    return {Reason::timed_out,
            "the card did not finish frame " + std::to_string(frame) + " within " +
                std::to_string(timeout_ / 1ms) + " ms; the marker is " + std::to_string(seen) +
                ", and must reach " + std::to_string(target),
            went_back ? "reset the ring before the card counts from the start again"
                      : "check that the card is running, or raise the ring's timeout"};
}

void StreamConsumer::poll() {
    const unsigned status = gate().status();
    if (status == 0 || status == P2P_STREAM_CANCELLED || ring_->state() == RingState::failed)
        return;
    const std::uint32_t seen = gate().page().stream.seen;
    const std::uint64_t completed = gate().completed();
    if (status == P2P_STREAM_TIMED_OUT && arrived_unseen_ == gate().waiting()) {
        ring_->fail({Reason::timed_out,
                     "the card has written its marker, but the waiting kernel does not see it",
                     "have the card clear No Snoop in its writes, or let the host wait"});
    } else if (status == P2P_STREAM_TIMED_OUT) {
        ring_->fail(timeout_error(memory().needed(gate().waiting()) - 1, seen));
    } else if (status == P2P_STREAM_OVERRUN) {
        const auto beyond = static_cast<std::uint32_t>(seen - memory().start - completed);
        ring_->fail(memory().overrun_error(completed + beyond, completed));
    } else {
        ring_->fail(
            {Reason::bad_argument,
             "work for slot " + std::to_string(seen) + " was queued out of turn",
             "capture whole rounds of the ring's slots in a graph, and launch it at the slot where "
             "its capture began"});
    }
}

} // namespace p2p::detail
