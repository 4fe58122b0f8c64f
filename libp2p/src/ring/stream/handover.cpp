// SPDX-License-Identifier: MIT
// By default the host waits. For a run, the GPU takes that over between two frames, and gives it
// back afterwards.
#include "ring/stream/consumer.hpp"

namespace p2p::detail {

bool StreamConsumer::can_wait_on_gpu() {
    if (options_.wait == StreamWait::host || !stream()->fallback_reason.empty())
        return false;
    try {
        if (!has_passed_trial_)
            run_trial(runtime(), peer_, options_.memory, gpu_.kernel_gives_credit);
        has_passed_trial_ = true;
        gpu_.neighbour->begin_leading(runtime());
        return true;
    } catch (const Error& error) {
        refused_ = gpu_.info;
        refused_.fallback_reason = error.cause();
        info_ = &refused_;
        return false;
    }
}

void StreamConsumer::hand_to_gpu(std::uint64_t next) {
    supervisor_.reset();
    gate().arm(next, gpu_.kernel_gives_credit ? runtime().address(gpu_.credit) : 0);
    watched_ = {};
    paced_frames_ = 0;
    handed_out_ = gated_ = next;
    {
        const std::scoped_lock lock(carrier_mutex_);
        if (credits_directly())
            carried_ = memory().credited = next;
        else if (gpu_.kernel_gives_credit && carried_ < next) // the carrier is about to be idle
            memory().write_credit(carried_ = next);
        gpu_waits_ = true;
    }
    if (!credits_directly() && !carrier_)
        carrier_.emplace("gpup2p-credit", [this] { return carry_credit(); });
    supervisor_.emplace("gpup2p-stream", [this] { return supervise(); });
    follow(ring_->state());
}

void StreamConsumer::hand_to_host() {
    if (gpu_.info.waiter != StreamWait::host || gate().status() != 0)
        return;
    supervisor_.reset();
    const std::uint64_t frames = gate().completed();
    const std::scoped_lock lock(carrier_mutex_);
    if (!memory().is_capture())
        runtime().flush_bar();
    memory().write_credit(carried_ = frames);
    std::atomic_ref(*progress_word_.host) = progress_start_ + static_cast<std::uint32_t>(frames);
    raise_progress(frames);
    handed_out_ = promised_ = 0;
    gpu_waits_ = false;
}

void StreamConsumer::expect_steps(std::uint64_t frames) {
    promise(frames);
    expect(frames);
    gated_ = frames;
}

} // namespace p2p::detail
