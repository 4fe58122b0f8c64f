// SPDX-License-Identifier: MIT
#pragma once

#include "ring/stream/setup.hpp"

#include <deque>

namespace p2p::detail {

/// The state of a StreamRing. queueing.cpp has what the application's thread does for each frame,
/// and supervision.cpp has how the ring fails and ends.
class StreamState final : public RingState, public std::enable_shared_from_this<StreamState> {
public:
    using Clock = std::chrono::steady_clock;

    StreamState(const Peer& peer, StreamSetup setup, const StreamOptions& options);
    ~StreamState() override;

    std::optional<StreamFrame> next(std::chrono::nanoseconds timeout);
    void release(const StreamFrame& frame) noexcept;
    bool replay(std::uint32_t frames, std::chrono::nanoseconds timeout);
    WaitStatus drain(std::chrono::nanoseconds timeout);
    std::optional<p2p_record> record(const StreamFrame& frame, std::chrono::nanoseconds timeout);
    /// Throws if the ring has failed.
    void check();
    [[nodiscard]] const GpuSide& gpu() const { return *gpu_; }

    void before_start() override;
    void before_stop(bool closing) noexcept override;
    void on_cancel() override;
    bool holds_frames() override;
    void before_reset() override;
    void rewind() override;

private:
    /// Lets a runtime's callback find the ring, unless that has been closed or reset since.
    struct Relay {
        std::mutex mutex;
        StreamState* ring = nullptr;
    };

    [[nodiscard]] Runtime& runtime() const { return *gpu_->runtime; }
    [[nodiscard]] Gate& gate() const { return *gpu_->gate; }
    [[nodiscard]] bool host_waits() const { return gpu_->waiter == StreamWait::host; }
    /// Returns how many frames the card must have finished for the GPU to use `frames` frames.
    [[nodiscard]] std::uint64_t needed(std::uint64_t frames) const;
    /// Returns how many it must have finished before the host may queue another frame.
    [[nodiscard]] std::uint64_t needed_for_room() const;

    bool wait_for_room(std::chrono::nanoseconds timeout);
    WaitStatus wait_on_host(std::uint64_t frames, std::chrono::nanoseconds timeout);
    /// Calls RingState::wait(), and turns its errors into the ring's failure.
    WaitStatus wait_for_card(std::uint64_t frames, std::chrono::nanoseconds timeout,
                             const WaitOptions& options);
    void queue_wait(std::uint32_t slot, bool capturing);
    void queue_credit();
    /// These two run on a thread of the runtime.
    void wait_in_graph(std::uint64_t held) noexcept;
    void pass_credit() noexcept;

    void supervise();
    Clock::duration look();
    void collect_status();
    [[nodiscard]] Error timeout_error(std::uint64_t frame, std::uint32_t seen) const;
    /// Records the first failure, and ends all waits.
    void fail(const Error& error);
    void end_waits(unsigned long order);
    /// Ends all waits, and waits until neither the GPU nor a callback uses the ring.
    void quiesce() noexcept;

    std::unique_ptr<GpuSide> gpu_;
    const std::chrono::nanoseconds timeout_;
    const std::uint32_t ahead_;
    const unsigned depth_ = fork_depth();

    std::mutex queue_mutex_; // guards what follows, and keeps calls to the runtime in order
    bool closed_ = false;
    std::uint64_t queued_ = 0;   ///< the frames whose waits have been queued
    std::uint64_t captured_ = 0; ///< those in the graphs that were captured since
    /// For each frame from the oldest that is held, whether it has been released.
    std::deque<bool> released_;
    std::shared_ptr<Relay> relay_;

    // Only the thread that takes frames uses these, to estimate the frame period.
    std::uint64_t paced_frames_ = 0;
    Clock::time_point paced_at_;
    Clock::duration period_ = {};

    std::atomic<bool> failed_ = false;
    std::optional<Error> failure_; ///< is set once, under RingState::mutex
    /// The last wait that was ordered to time out although the host had seen its marker.
    std::atomic<std::uint64_t> arrived_unseen_ = 0;

    // Only the supervisor uses these.
    std::uint64_t watched_ = 0;
    Clock::time_point watched_since_;
    std::optional<Worker> supervisor_;
};

} // namespace p2p::detail
