// SPDX-License-Identifier: MIT
#pragma once

#include "ring/consumer.hpp"

#include "base/worker.hpp"
#include "ring/stream/neighbours.hpp"

namespace p2p::detail {

/// The limit on the time that a kernel waits for one frame.
inline constexpr std::chrono::hours longest_gate{24};

/// Everything of a stream ring that belongs to the GPU's runtime.
struct GpuSide {
    std::shared_ptr<Runtime> runtime;
    std::vector<GpuMemory> slots;
    GpuMemory marker;
    GpuMemory credit; ///< its handle is null unless the GPU writes the index
    /// Whether the stream's own store is the credit. Otherwise a thread carries that to the card.
    bool credits_directly = false;
    std::unique_ptr<Gate> gate;
    std::unique_ptr<Neighbour> neighbour;
    StreamInfo info;
};

/// Validates the options, allocates the memory, and tries the GPU's wait if that is asked for.
std::pair<RingMemory::Parts, GpuSide> set_up(const Peer& peer, GpuStream stream,
                                             const RingOptions& options);

/// A GPU's stream as a ring's consumer. queueing.cpp has what it does for each frame, credit.cpp
/// how the card learns of finished work, and supervision.cpp how its waits fail and end.
class StreamConsumer final : public Consumer {
public:
    StreamConsumer(GpuSide gpu, const RingOptions& options)
        : gpu_(std::move(gpu)), ahead_(host_waits() ? 0 : options.ahead) {}

    [[nodiscard]] const StreamInfo* stream() const override { return &gpu_.info; }
    [[nodiscard]] std::uint32_t ahead() const override { return ahead_; }
    [[nodiscard]] bool is_rehearsing() const override { return runtime().is_capturing(); }
    [[nodiscard]] std::optional<std::uint64_t> completed() const override;
    [[nodiscard]] std::uint64_t credited() const override;
    [[nodiscard]] std::optional<std::uint64_t> first_sequence() const override;
    [[nodiscard]] bool has_spoilt_work() const override;

    void begin(RingCore& ring) override;
    void before_stop() noexcept override { follow(RingState::stopped); }
    void follow(RingState state) noexcept override;
    void quiesce() noexcept override;
    void note_reported() override;
    void poll() override;

    WaitStatus wait_for_card(std::uint64_t frames, Patience& patience,
                             std::chrono::nanoseconds limit) override;
    WaitStatus wait_for_room(std::uint64_t goal, Patience& patience) override;
    WaitStatus wait_for_frame(std::uint64_t number, Patience& patience) override;
    WaitStatus keep_promises(Patience& patience) override;
    WaitStatus drain(std::uint64_t frames, Patience& patience) override;

    void acquire(FrameInfo& frame, bool rehearsal) override;
    void take_back(std::uint64_t number) override;
    void give_back(std::uint64_t from, std::uint64_t to) override;
    void replay(std::uint64_t from, std::uint64_t to) override;

private:
    using Clock = Worker::Clock;

    [[nodiscard]] Runtime& runtime() const { return *gpu_.runtime; }
    [[nodiscard]] Gate& gate() const { return *gpu_.gate; }
    [[nodiscard]] RingMemory& memory() const { return ring_->memory(); }
    [[nodiscard]] bool host_waits() const { return gpu_.info.waiter == StreamWait::host; }
    [[nodiscard]] std::chrono::nanoseconds timeout() const { return gpu_.info.timeout; }

    // queueing.cpp
    /// Returns how long the host can sleep before the GPU runs short of work.
    [[nodiscard]] Clock::duration slack(std::uint64_t goal);
    [[nodiscard]] WaitStatus wait_with(std::uint64_t frames, Patience& patience,
                                       std::chrono::nanoseconds limit,
                                       std::optional<WaitPolicy> policy);
    [[nodiscard]] WaitStatus wait_for_gpu(std::uint64_t frames, Patience& patience);
    /// Notes that the stream has gates for this many frames.
    void promise(std::uint64_t frames);

    // credit.cpp
    void begin_credit();
    /// Returns how many frames the stream has finished, whether or not they were good.
    [[nodiscard]] std::uint64_t progress() const;
    /// Notes that the stream will finish this many frames.
    void expect(std::uint64_t frames);
    /// Queues the credit for a graph that has been launched since replay().
    void follow_graph();
    Clock::duration carry_credit();

    // supervision.cpp
    Clock::duration supervise();
    /// Throws if the stream will never finish its frames.
    void check_stream();
    [[nodiscard]] Error error_of(unsigned status) const;

    const GpuSide gpu_;
    const std::uint32_t ahead_;

    std::mutex pace_mutex_; // guards the estimate of the frame period
    std::uint64_t paced_frames_ = 0;
    Clock::time_point paced_at_;
    Clock::duration period_ = {};

    /// The frames that the application has been given behind gates, and those that have gates.
    std::atomic<std::uint64_t> handed_out_ = 0;
    std::uint64_t gated_ = 0;
    /// How many frames the card must finish for every gate that has work behind it to pass.
    std::atomic<std::uint64_t> promised_ = 0;
    /// How many it had finished before the gates were told to give up.
    std::atomic<std::uint64_t> arrived_in_time_ = UINT64_MAX;
    /// The slots at which the capture of a graph has begun, if the host waits.
    std::vector<std::uint32_t> graph_slots_;
    std::uint64_t last_rehearsed_ = 0;
    std::atomic<bool> has_graph_ = false;

    GpuWord progress_word_;
    std::uint32_t progress_start_ = 0;
    mutable std::atomic<std::uint64_t> progress_ = 0;
    /// The frames that the stream will finish. This is raised before their credit is queued, and
    /// `queued_` after that.
    std::atomic<std::uint64_t> expected_ = 0;
    std::atomic<std::uint64_t> queued_ = 0;
    /// This is 0 unless a graph's credit is still to be queued.
    std::atomic<std::uint64_t> launched_ = 0;
    std::atomic<std::uint64_t> carried_ = 0;
    std::optional<Clock::time_point> carrier_waits_since_;

    std::mutex probe_mutex_; // guards the next two
    std::function<bool()> probe_;
    std::uint64_t probed_ = 0;

    /// The last wait that was ordered to time out although the host had seen its marker.
    std::atomic<std::uint64_t> arrived_unseen_ = 0;
    // Only the supervisor uses these two.
    std::uint64_t watched_ = 0;
    Clock::time_point watched_since_;

    std::optional<Worker> carrier_;
    std::optional<Worker> supervisor_;
};

} // namespace p2p::detail
