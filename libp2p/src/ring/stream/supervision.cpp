// SPDX-License-Identifier: MIT
// A waiting kernel cannot be killed, so it must be told to end. A thread that mostly sleeps tells
// it of a timeout or a revocation, and passes its failures to the ring. The host keeps the time,
// because OpenCL has no clock, and the rate of AMD's differs between GPUs.
#include "ring/stream/consumer.hpp"

#include "marker/state.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

Error skipped_error(std::uint64_t frame) {
    return {Reason::runtime_failed,
            "the stream has ended its work without finishing frame " + std::to_string(frame),
            "check the results of the commands that you queue on it"};
}

} // namespace

void StreamConsumer::begin(RingCore& ring) {
    ring_ = &ring;
    gate().clear();
    paced_frames_ = arrived_unseen_ = handed_out_ = gated_ = promised_ = flushed_ = 0;
    arrived_in_time_ = UINT64_MAX;
    probe_ = nullptr;
    is_card_ending_ = false;
    gpu_.neighbour->is_reported = false;
    gpu_waits_ = gpu_.info.waiter != StreamWait::host;
    begin_credit();
    if (gpu_waits_)
        hand_to_gpu(0);
    else
        gate().publish();
}

void StreamConsumer::follow(RingState state) noexcept {
    if (host_waits() || ring_->is_forked() || state == RingState::idle ||
        state == RingState::running)
        return;
    if (state == RingState::stopped || state == RingState::closed)
        is_card_ending_ = true;
    // A gate passes if its frame has come before the order, so the marker is read first.
    const bool was_broken = promised_ > arrived_in_time_;
    if (std::uint64_t unset = UINT64_MAX; state != RingState::failed) {
        try {
            arrived_in_time_.compare_exchange_strong(unset,
                                                     memory().marker.count() - memory().start);
        } catch (const Error&) {
            arrived_in_time_.compare_exchange_strong(unset, 0);
            state = RingState::failed;
        }
    }
    // The frames that have arrived are still delivered, unless the marker cannot be trusted. A
    // persistent kernel would take new ones for ever.
    const bool is_persistent = gpu_.info.waiter == StreamWait::persistent;
    const bool aborts =
        state == RingState::failed ? !was_broken : is_persistent && state != RingState::stopped;
    gate().orders() |= aborts ? P2P_STREAM_ABORT : P2P_STREAM_NO_MORE_FRAMES;
}

// Without a card that reads on, the work must overwrite the slot, so the card loses its credit.
bool StreamConsumer::supervise_holding() {
    if (memory().is_capture() || is_withdrawn_)
        return false;
    const unsigned status = gate().status();
    if (status == 0 || std::atomic_ref(gate().page().holding) == 0)
        return true;
    const Clock::time_point now = Clock::now();
    const MarkerState::Reading reading = Access::state(memory().marker).read();
    if (const std::pair wait(UINT64_MAX, reading.count); std::exchange(watched_, wait) != wait)
        watched_since_ = now;
    if (now - watched_since_ < longest_pause && !is_card_ending_ && !reading.revoked &&
        (status == P2P_STREAM_UPSTREAM || status == P2P_STREAM_CANCELLED))
        return true;
    const std::scoped_lock lock(carrier_mutex_);
    memory().take_credit_back();
    device_fence();
    std::atomic_ref(gate().page().let_go) = 1;
    is_withdrawn_ = true;
    return false;
}

void StreamConsumer::quiesce() noexcept {
    if (ring_->is_forked())
        return;
    const NoCancel no_cancel;
    is_card_ending_ = true;
    const auto finish = [this] {
        try {
            runtime().finish();
        } catch (const Error& error) { // the GPU's context has failed, so no kernel runs any more
            ring_->fail(error);
        }
    };
    finish();
    supervisor_.reset();
    carrier_.reset();
    poll();
    if (ring_->state() == RingState::closed && gpu_.neighbour->leave())
        finish();
}

StreamConsumer::Clock::duration StreamConsumer::supervise() {
    poll();
    try {
        // Read the clock first, so that a frame that came in time is never reported as late.
        const Clock::time_point now = Clock::now();
        const std::uint64_t waiting = gate().waiting();
        const std::uint64_t done = ring_->finished();
        const bool is_missing = done < memory().needed(waiting);
        const bool is_ending = gate().orders() % (1U << P2P_STREAM_ORDER_BITS) != 0;
        if (is_missing && !is_ending)
            ring_->check_card(memory().needed(waiting));
        // The timeout is for each frame of a batch.
        const std::pair wait(waiting, std::min(done, memory().needed(waiting)));
        if (gate().status() == 0 && std::exchange(watched_, wait) != wait) {
            watched_since_ = Clock::now();
        } else if (waiting != 0 && now - watched_since_ >= timeout()) {
            if (!is_missing)
                arrived_unseen_ = waiting;
            // If that wait has ended meanwhile, no other takes this order for its own.
            constexpr unsigned long flags = (1U << P2P_STREAM_ORDER_BITS) - 1;
            unsigned long orders = gate().orders();
            gate().orders().compare_exchange_strong(orders, (orders & flags) |
                                                                waiting << P2P_STREAM_ORDER_BITS);
        }
    } catch (const Error& error) {
        ring_->fail(error);
    }
    return !supervise_holding() && ring_->state() == RingState::failed
               ? 1h
               : std::clamp<Clock::duration>(timeout() / 4, 1ms, 20ms);
}

void StreamConsumer::check_stream() {
    try {
        const NoCancel no_cancel;
        const std::scoped_lock lock(probe_mutex_);
        if (!probe_ && !runtime().is_capturing()) {
            probed_ = queued_;
            probe_ = runtime().mark();
        }
        if (probe_ && probe_()) {
            probe_ = nullptr;
            if (progress() < probed_ && gate().status() == 0)
                throw skipped_error(progress());
        }
    } catch (const Error& error) {
        ring_->fail(error);
    }
    ring_->check();
}

Error StreamConsumer::error_of(unsigned status) const {
    const std::uint32_t seen = gate().page().stream.seen;
    const std::uint64_t completed = progress();
    switch (status) {
    case P2P_STREAM_TIMED_OUT:
        if (arrived_unseen_ == gate().waiting())
            return {Reason::timed_out,
                    "the card has written its marker, but the waiting kernel does not see it",
                    "have the card clear No Snoop in its writes, or let the host wait"};
        return ring_->late_error(memory().needed(gate().waiting()) - 1, timeout(), seen);
    case P2P_STREAM_OVERRUN:
        return memory().overrun_error(
            completed + static_cast<std::uint32_t>(seen - memory().start - completed), completed);
    case P2P_STREAM_WRONG_SLOT:
        if (!has_graph_)
            return skipped_error(completed);
        return {Reason::bad_argument, "the work for a slot was queued out of turn",
                "capture whole rounds of the ring's slots in a graph, launch it at the slot "
                "where its capture began, and tell the ring of each launch"};
    case P2P_STREAM_UPSTREAM:
        return {Reason::missing_frame,
                "a wait of another ring on this stream has failed, so no later frame was sent",
                "check that ring for the cause, and reset both"};
    default:
        return {
            Reason::missing_frame,
            "the ring was ended before the card had finished frame " +
                std::to_string(arrived_in_time_) + ", and the work that waited for it still runs",
            "use only the results of the completed frames, and drain the ring before you end it"};
    }
}

void StreamConsumer::poll() {
    const unsigned status = gate().status();
    const bool has_failed = status != 0 && status != P2P_STREAM_CANCELLED;
    if ((has_failed || promised_ > arrived_in_time_) && !ring_->has_failed())
        ring_->fail(error_of(status));
}

void StreamConsumer::note_reported() {
    if (gate().status() == P2P_STREAM_UPSTREAM)
        gpu_.neighbour->report_for_leaders();
}

bool StreamConsumer::has_spoilt_work() const {
    // The application hears of a failed wait once, from its own ring or from one that it failed.
    return ring_->has_failed() && progress() < handed_out_ &&
           gate().status() != P2P_STREAM_UPSTREAM && !gpu_.neighbour->is_reported;
}

} // namespace p2p::detail
