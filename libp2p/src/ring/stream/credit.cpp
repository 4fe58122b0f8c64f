// SPDX-License-Identifier: MIT
// After the work for a frame, the stream stores its progress. Where it can, it stores that in the
// card's credit itself. Otherwise a thread carries it there, because HIP and CUDA hold a stream
// for a host function, and run those of all streams one after another.
#include "ring/stream/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

void StreamConsumer::begin_credit() {
    progress_ = expected_ = queued_ = launched_ = carried_ = owed_ = streak_ = 0;
    is_withdrawn_ = false;
    carrier_waits_since_.reset();
    if (gpu_.store_is_credit) {
        progress_word_ = {reinterpret_cast<std::uint32_t*>(memory().credit.map().data()),
                          gpu_.credit.address};
        progress_start_ = static_cast<std::uint32_t>(memory().start);
    } else {
        progress_word_ = {&gate().page().progress,
                          gate().control().address + offsetof(p2p_control_page, progress)};
    }
    if (!credits_directly() && !ring_->keeps_newest())
        carrier_.emplace("gpup2p-credit", [this] { return carry_credit(); });
}

void StreamConsumer::raise_progress(std::uint64_t frames) const {
    for (std::uint64_t known = progress_;
         known < frames && !progress_.compare_exchange_weak(known, frames);) {
    }
}

std::uint64_t StreamConsumer::progress() const {
    if (!host_waits())
        return gate().completed();
    const std::uint32_t word = std::atomic_ref(*progress_word_.host).load();
    const std::uint64_t expected = expected_;
    const std::uint32_t behind = progress_start_ + static_cast<std::uint32_t>(expected) - word;
    // The page of a revoked credit reads as zeros.
    if (behind <= expected && (behind <= memory().slots.size() || ring_->keeps_newest()))
        raise_progress(expected - behind);
    return progress_;
}

std::optional<std::uint64_t> StreamConsumer::completed() const {
    // The host's wait has no kernel that would stop counting after another ring's failed wait.
    const std::uint64_t frames = progress();
    return host_waits() && gate().status() != 0 ? carried_.load() : frames;
}

std::uint64_t StreamConsumer::credited() const {
    return credits_directly() ? progress() : memory().credited.load();
}

std::optional<std::uint64_t> StreamConsumer::first_sequence() const {
    const std::uint64_t saved = std::atomic_ref(gate().page().stream.first_sequence);
    return saved != 0 ? std::optional(saved - 1) : std::nullopt;
}

void StreamConsumer::expect(std::uint64_t frames) {
    if (expected_.exchange(frames) <= carried_ && !credits_directly() && carrier_)
        carrier_->wake();
}

// A store costs a quarter of a launch. A loop that is busy with small frames therefore shares one
// among several, but only while the next frame is there for it to take.
bool StreamConsumer::can_save_up(std::uint64_t frames) {
    constexpr std::uint32_t long_streak = 16;
    constexpr std::uint64_t most = 8;
    if (!host_waits() || !gpu_.store_is_credit || !runtime().stores_from_gpu())
        return false;
    const Clock::time_point now = Clock::now();
    const bool is_quick = now - std::exchange(returned_at_, now) < 200us;
    streak_ = is_quick ? std::min(streak_ + 1, long_streak) : 0;
    return streak_ == long_streak && frames - expected_ < std::min(memory().slots.size() / 2, most);
}

void StreamConsumer::give_back(std::uint64_t from, std::uint64_t to, bool may_wait) {
    if (can_save_up(to) && may_wait)
        owed_ = to;
    else
        queue_credit(from, to);
}

void StreamConsumer::pay_credit() {
    if (owed_ != 0)
        queue_credit(owed_, owed_);
}

void StreamConsumer::count_credit() {
    if (owed_ != 0 && !runtime().is_capturing() && runtime().is_idle())
        raise_progress(owed_);
    pay_credit();
}

void StreamConsumer::queue_credit(std::uint64_t from, std::uint64_t to) try {
    const NoCancel no_cancel;
    const bool has_given_up =
        ring_->has_failed() || (ring_->state() == RingState::cancelled && !memory().is_capture());
    if (ring_->is_forked() || (has_given_up && (host_waits() || !memory().is_capture())))
        return;
    const bool in_graph = runtime().is_capturing();
    if (in_graph && host_waits())
        return;
    if (!in_graph)
        expect(to);
    if (!memory().is_capture())
        runtime().barrier();
    if (host_waits())
        runtime().store(progress_word_, progress_start_ + static_cast<std::uint32_t>(to));
    else
        runtime().launch({Kernel::credit, gate().state(), in_graph ? 0 : P2P_TURN(from), 0,
                          std::uint32_t(to - from)});
    owed_ = 0;
    runtime().submit();
    if (!in_graph)
        queued_ = to;
} catch (const Error& error) {
    ring_->fail(error);
}

void StreamConsumer::follow_graph() {
    if (launched_.load(std::memory_order_relaxed) == 0 || runtime().is_capturing())
        return;
    if (const std::uint64_t frames = launched_.exchange(0))
        queue_credit(frames, frames);
}

StreamConsumer::Clock::duration StreamConsumer::carry_credit() try {
    const std::scoped_lock lock(carrier_mutex_);
    if (credits_directly() || is_withdrawn_)
        return 1h;
    const std::uint64_t frames = progress();
    poll(); // comes second, because a failed wait precedes the progress of the work behind it
    // The credit kernel counts only good frames, so a playout may still have those.
    if (ring_->has_failed() && (host_waits() || memory().is_capture()))
        return 1h;
    if (frames > carried_) {
        if (!memory().is_capture())
            runtime().flush_bar();
        memory().write_credit(frames);
        carried_ = frames;
        carrier_waits_since_.reset();
    }
    if (carried_ >= expected_)
        return 1h;
    // The GPU wakes nobody, so poll it, and less often the longer it takes.
    const Clock::time_point now = Clock::now();
    const Clock::duration waited = now - carrier_waits_since_.value_or(now);
    carrier_waits_since_ = now - waited;
    return waited < 50us ? 0us : std::clamp<Clock::duration>(waited / 256, 10us, 2ms);
} catch (const Error& error) {
    ring_->fail(error);
    return 1h;
}

} // namespace p2p::detail
