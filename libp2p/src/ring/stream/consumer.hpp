// SPDX-License-Identifier: MIT
#pragma once

#include "ring/consumer.hpp"

#include "base/worker.hpp"
#include "runtime/gate.hpp"

namespace p2p::detail {

/// Everything of a stream ring that belongs to the GPU's runtime.
struct GpuSide {
    std::shared_ptr<Runtime> runtime;
    std::vector<GpuMemory> slots;
    GpuMemory marker;
    GpuMemory credit; ///< its handle is null if the host writes the index
    std::unique_ptr<Gate> gate;
    StreamInfo info;
};

/// Validates the options, allocates the memory, and decides by trial what waits.
std::pair<RingMemory::Parts, GpuSide> set_up(const Peer& peer, GpuStream stream,
                                             const RingOptions& options);

/// A GPU's stream as a ring's consumer. queueing.cpp has what it does for each frame, and
/// supervision.cpp has how its waits fail and end.
class StreamConsumer final : public Consumer {
public:
    StreamConsumer(GpuSide gpu, const RingOptions& options)
        : gpu_(std::move(gpu)), timeout_(options.timeout),
          ahead_(host_waits() ? 0 : options.ahead) {}

    [[nodiscard]] const StreamInfo* stream() const override { return &gpu_.info; }
    [[nodiscard]] std::uint32_t ahead() const override { return ahead_; }
    [[nodiscard]] bool is_rehearsing() const override { return runtime().is_capturing(); }
    [[nodiscard]] std::optional<std::uint64_t> completed() const override {
        return gate().completed();
    }

    void begin(RingCore& ring) override;
    void before_stop() noexcept override;
    void follow(RingState state) noexcept override;
    void quiesce() noexcept override;
    void poll() override;

    WaitStatus wait_for_room(std::uint64_t goal, std::uint64_t number, Patience& patience) override;
    WaitStatus wait_for_frame(std::uint64_t number, Patience& patience) override;
    WaitStatus drain(std::uint64_t frames, bool held_too, Patience& patience) override;
    void acquire(FrameInfo& frame, std::uint64_t unreleased, bool rehearsal) override;
    void give_back(std::uint64_t from, std::uint64_t to) override;

private:
    using Clock = Worker::Clock;

    /// Lets a runtime's callback find the consumer, unless the ring has been closed or reset since.
    struct Relay {
        std::mutex mutex;
        StreamConsumer* consumer = nullptr;
    };

    [[nodiscard]] Runtime& runtime() const { return *gpu_.runtime; }
    [[nodiscard]] Gate& gate() const { return *gpu_.gate; }
    [[nodiscard]] RingMemory& memory() const { return ring_->memory(); }
    [[nodiscard]] bool host_waits() const { return gpu_.info.waiter == StreamWait::host; }

    /// Returns how long the host can sleep before the GPU runs short of work.
    [[nodiscard]] Clock::duration slack(std::uint64_t goal);
    [[nodiscard]] WaitStatus wait_for_gpu(std::uint64_t frames, bool held_too, Patience& patience);
    void queue_credit();
    /// These two run on a thread of the runtime.
    void wait_in_graph(std::uint64_t unreleased) noexcept;
    void pass_credit() noexcept;

    Clock::duration supervise();
    [[nodiscard]] Error timeout_error(std::uint64_t frame, std::uint32_t seen) const;

    const GpuSide gpu_;
    const std::chrono::nanoseconds timeout_;
    const std::uint32_t ahead_;
    std::shared_ptr<Relay> relay_;
    std::stop_source stopping_;

    std::mutex pace_mutex_; // guards the estimate of the frame period
    std::uint64_t paced_frames_ = 0;
    Clock::time_point paced_at_;
    Clock::duration period_ = {};

    /// The last wait that was ordered to time out although the host had seen its marker.
    std::atomic<std::uint64_t> arrived_unseen_ = 0;
    // Only the supervisor uses these two.
    std::uint64_t watched_ = 0;
    Clock::time_point watched_since_;
    std::optional<Worker> supervisor_;
};

} // namespace p2p::detail
