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
    GpuStream stream;
    std::shared_ptr<Runtime> runtime = Runtime::open(stream);
    std::vector<GpuMemory> blocks = {};
    GpuMemory marker = {};
    GpuMemory records = {}; ///< its handle is null if they are in the marker's page
    GpuMemory credit = {};  ///< its handle is null unless the GPU can write the index
    /// Whether the stream's own store is the credit, while the host waits and while the GPU does.
    /// Otherwise a thread carries that to the card.
    bool store_is_credit = false;
    bool kernel_gives_credit = false;
    std::unique_ptr<Gate> gate = {};
    std::unique_ptr<Neighbour> neighbour = {};
    StreamInfo info = {};
};

/// Validates the options, allocates the memory, and tries the GPU's wait if that is asked for.
std::pair<RingMemory::Parts, GpuSide> set_up(const Peer& peer, GpuStream stream,
                                             const RingOptions& options);

/// A GPU's stream as a ring's consumer. queueing.cpp has what it does for each frame, credit.cpp
/// how the card learns of finished work, supervision.cpp how its waits fail and end, and
/// handover.cpp how the GPU takes over the wait for a run.
class StreamConsumer final : public Consumer {
public:
    StreamConsumer(const Peer& peer, GpuSide gpu, const RingOptions& options)
        : peer_(Access::copy(peer)), gpu_(std::move(gpu)), options_(options) {}

    [[nodiscard]] const StreamInfo* stream() const override { return info_; }
    [[nodiscard]] std::uint32_t ahead() const override { return host_waits() ? 0 : options_.ahead; }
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
    WaitStatus wait_for_room(std::uint64_t goal, Patience& patience, bool is_blocked) override;
    WaitStatus wait_until_idle(Patience& patience) override;
    WaitStatus wait_for_frame(std::uint64_t number, Patience& patience) override;
    WaitStatus keep_promises(Patience& patience) override;
    WaitStatus drain(std::uint64_t frames, Patience& patience) override;

    void acquire(FrameInfo& frame, bool rehearsal) override;
    void take_back(std::uint64_t number) override;
    void give_back(std::uint64_t from, std::uint64_t to, bool may_wait) override;
    void replay(std::uint64_t from, std::uint64_t to) override;
    void pay_credit() override;
    void count_credit() override;

    [[nodiscard]] std::shared_ptr<void> block(std::uint32_t index) const override {
        return gpu_.blocks[index].handle;
    }
    std::shared_ptr<void> allocate(std::uint64_t size) override {
        return runtime().allocate_device(size).handle;
    }
    [[nodiscard]] bool can_split(std::uint64_t size) const override {
        return size % runtime().alignment() == 0;
    }
    std::shared_ptr<void> part(const std::shared_ptr<void>& buffer, std::uint64_t offset,
                               std::uint64_t size) override {
        return runtime().part(buffer, offset, size);
    }
    void copy(const RowCopy& rows) override { runtime().copy(rows); }
    void finish_copies() override { runtime().finish(); }

    // These are for a Run.
    [[nodiscard]] Runtime& runtime() const { return *gpu_.runtime; }
    [[nodiscard]] void* handle() const { return gpu_.stream.handle; }
    [[nodiscard]] StreamSlot slot(std::uint64_t frame);
    /// Returns whether the GPU may wait. The first call may run the trial.
    [[nodiscard]] bool can_wait_on_gpu();
    /// Lets the GPU wait from the frame `next` on. The stream must be idle.
    void hand_to_gpu(std::uint64_t next);
    /// Undoes that, unless a wait has failed. The stream must be idle.
    void hand_to_host();
    /// Notes that steps for this many frames are about to be queued.
    void expect_steps(std::uint64_t frames);
    /// Notes that the stream has the credits of this many.
    void note_queued(std::uint64_t frames) { queued_ = frames; }
    /// Queues the credit for a graph that has been launched since replay().
    void follow_graph();
    /// Waits until the GPU has finished this many frames.
    [[nodiscard]] WaitStatus wait_for_work(std::uint64_t frames, Patience& patience);
    [[nodiscard]] Gate& gate() const { return *gpu_.gate; }

private:
    using Clock = Worker::Clock;

    [[nodiscard]] RingMemory& memory() const { return ring_->memory(); }
    [[nodiscard]] bool host_waits() const { return !gpu_waits_; }
    [[nodiscard]] bool credits_directly() const {
        return gpu_waits_ ? gpu_.kernel_gives_credit : gpu_.store_is_credit;
    }
    [[nodiscard]] std::chrono::nanoseconds timeout() const { return gpu_.info.timeout; }

    // queueing.cpp
    /// Returns how long the host can sleep before the GPU runs short of work.
    [[nodiscard]] Clock::duration slack(std::uint64_t goal);
    [[nodiscard]] WaitStatus wait_with(std::uint64_t frames, Patience& patience,
                                       std::chrono::nanoseconds limit,
                                       std::optional<WaitPolicy> policy);
    /// Polls the GPU, which wakes nobody, until `is_done` returns true.
    [[nodiscard]] WaitStatus poll_gpu(const std::function<bool()>& is_done, Patience& patience);
    /// Notes that the stream has gates for this many frames.
    void promise(std::uint64_t frames);

    // credit.cpp
    void begin_credit();
    /// Returns how many frames the stream has finished, whether or not they were good.
    [[nodiscard]] std::uint64_t progress() const;
    /// Notes that the stream will finish this many frames.
    void expect(std::uint64_t frames);
    void raise_progress(std::uint64_t frames) const;
    /// Returns whether the credit for this many frames can wait for that of the next one.
    [[nodiscard]] bool can_save_up(std::uint64_t frames);
    void queue_credit(std::uint64_t from, std::uint64_t to);
    Clock::duration carry_credit();

    // supervision.cpp
    Clock::duration supervise();
    /// Ends the wait of a failed gate for the card to read a slot. Returns whether one may follow.
    bool supervise_holding();
    /// Throws if the stream will never finish its frames.
    void check_stream();
    [[nodiscard]] Error error_of(unsigned status) const;

    const Peer peer_;
    const GpuSide gpu_;
    const RingOptions options_;
    std::vector<std::shared_ptr<void>> slots_{options_.slots}; ///< each is made at its first use

    std::atomic<bool> gpu_waits_ = false;
    bool has_passed_trial_ = gpu_.info.waiter != StreamWait::host;
    StreamInfo refused_; ///< replaces that of `gpu_` if the trial fails
    std::atomic<const StreamInfo*> info_ = &gpu_.info;
    /// How many frames the card had finished before the last flush of the caches.
    std::uint64_t flushed_ = 0;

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
    std::mutex carrier_mutex_; // guards the host's writes to the credit
    bool is_withdrawn_ = false;
    std::atomic<std::uint64_t> carried_ = 0;
    std::optional<Clock::time_point> carrier_waits_since_;
    /// The credit that has been saved up, or 0. The ring's lock guards these three.
    std::uint64_t owed_ = 0;
    std::uint32_t streak_ = 0; ///< how many frames in a row have come back quickly
    Clock::time_point returned_at_;

    std::mutex probe_mutex_; // guards the next two
    std::function<bool()> probe_;
    std::uint64_t probed_ = 0;

    /// The last wait that was ordered to time out although the host had seen its marker.
    std::atomic<std::uint64_t> arrived_unseen_ = 0;
    std::atomic<bool> is_card_ending_ = false;
    // Only the supervisor uses these two.
    std::pair<std::uint64_t, std::uint64_t> watched_; ///< a wait, and the marker's count
    Clock::time_point watched_since_;

    std::optional<Worker> carrier_;
    std::optional<Worker> supervisor_;
};

} // namespace p2p::detail
