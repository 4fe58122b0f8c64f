// SPDX-License-Identifier: MIT
// After the work for a frame, the stream stores its progress. Where it can, it stores that in the
// card's credit itself. Otherwise a thread carries it there, because HIP and CUDA hold a stream
// for a host function, and run those of all streams one after another.
#include "ring/stream/consumer.hpp"

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

void StreamConsumer::begin_credit() {
    progress_ = expected_ = queued_ = launched_ = carried_ = 0;
    carrier_waits_since_.reset();
    if (gpu_.credits_directly) {
        progress_word_ = {reinterpret_cast<std::uint32_t*>(memory().credit.map().data()),
                          gpu_.credit.address};
        progress_start_ = static_cast<std::uint32_t>(memory().start);
    } else {
        progress_word_ = {&gate().page().progress,
                          gate().control().address + offsetof(p2p_control_page, progress)};
        carrier_.emplace("gpup2p-credit", [this] { return carry_credit(); });
    }
}

std::uint64_t StreamConsumer::progress() const {
    if (!host_waits())
        return gate().completed();
    const std::uint32_t word = std::atomic_ref(*progress_word_.host).load();
    const std::uint64_t expected = expected_;
    const std::uint32_t behind = progress_start_ + static_cast<std::uint32_t>(expected) - word;
    // The page of a revoked credit reads as zeros.
    const std::uint64_t frames = behind <= memory().slots.size() ? expected - behind : 0;
    std::uint64_t known = progress_;
    while (known < frames && !progress_.compare_exchange_weak(known, frames)) {
    }
    return std::max(known, frames);
}

std::optional<std::uint64_t> StreamConsumer::completed() const {
    // The host's wait has no kernel that would stop counting after another ring's failed wait.
    const std::uint64_t frames = progress();
    return host_waits() && gate().status() != 0 ? carried_.load() : frames;
}

std::uint64_t StreamConsumer::credited() const {
    return gpu_.credits_directly ? progress() : memory().credited.load();
}

std::optional<std::uint64_t> StreamConsumer::first_sequence() const {
    const std::uint64_t saved = std::atomic_ref(gate().page().stream.first_sequence);
    return saved != 0 ? std::optional(saved - 1) : std::nullopt;
}

void StreamConsumer::expect(std::uint64_t frames) {
    if (expected_.exchange(frames) <= carried_ && carrier_)
        carrier_->wake();
}

void StreamConsumer::give_back(std::uint64_t from, std::uint64_t to) try {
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
    for (; !host_waits() && from != to; ++from)
        runtime().launch({Kernel::credit, gate().state(), in_graph ? 0 : P2P_TURN(from)});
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
        give_back(frames, frames);
}

StreamConsumer::Clock::duration StreamConsumer::carry_credit() try {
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
