// SPDX-License-Identifier: MIT
// StreamRing::run(). For each frame, the stream gets one of libp2p's steps, which is the previous
// frame's credit and this one's gate, and then the application's work. Where the runtime has
// graphs, those are recorded first, and the host only launches them.
#include "ring/held.hpp"
#include "ring/stream/consumer.hpp"

#include <map>
#include <numeric>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

/// The launch of a graph costs as much as several frames, so a fast stream needs this many in one.
/// A slow one gets shorter graphs, because the work that is queued must run before it can end.
constexpr std::uint64_t long_graph = 64;
/// A stream is fast while that many frames take less than this.
constexpr auto fast_graph = 3ms;

[[noreturn]] void refuse(const std::string& cause, const std::string& cure) {
    throw Error(Reason::bad_argument, cause, cure);
}

} // namespace

class Run::State {
public:
    State(RingCore& ring, RingCore* output, Work work, std::uint64_t frames, void* recorder)
        : work_(std::move(work)), limit_(frames) {
        sides_.push_back(side_of(ring));
        if (output != nullptr) {
            sides_.push_back(side_of(*output));
            check_loop();
        }
        if (runtime().is_capturing())
            refuse("the stream is capturing a graph", "call run() outside the capture");
        on_gpu_ = std::ranges::all_of(sides_, [](const Side& side) {
            return side.ring.state() <= RingState::running && side.gpu.can_wait_on_gpu();
        });
        on_gpu_ = on_gpu_ && frames != 0;
        if (!on_gpu_)
            return;
        if (runtime().can_record(recorder))
            record_graphs(recorder);
        // The state that the steps begin with must not overtake the work for earlier frames.
        finish_stream();
        for (const Side& side : sides_)
            side.ring.check();
        for (const Side& side : sides_) {
            const std::scoped_lock order(side.ring.order_);
            side.ring.is_running_ = true;
            side.gpu.hand_to_gpu(side.first);
        }
    }

    WaitStatus advance(Patience& patience) {
        if (!on_gpu_)
            return advance_on_host(patience);
        try {
            const WaitStatus status = advance_on_gpu(patience);
            end_steps();
            return status;
        } catch (const Error& error) {
            explain(error);
            throw;
        }
    }

    WaitStatus finish(Patience& patience) try {
        pay_credits();
        for (const Side& side : sides_) {
            // A ring that is cancelled or stopped fails below, unless all of its frames have come.
            if (side.gpu.wait_for_work(side.first + queued_, patience) == WaitStatus::timed_out ||
                patience.stop.stop_requested())
                return patience.stop.stop_requested() ? WaitStatus::cancelled
                                                      : WaitStatus::timed_out;
        }
        runtime().finish();
        for (const Side& side : sides_)
            side.ring.check();
        leave();
        return WaitStatus::reached;
    } catch (const Error& error) {
        explain(error);
        throw;
    }

    /// Ends a run that has not finished. Its caller has the reason, so the rings count as told.
    void abandon() noexcept {
        if (std::exchange(has_ended_, true))
            return;
        const NoCancel no_cancel;
        try {
            if (on_gpu_) {
                end_steps();
                for (const Side& side : sides_)
                    side.ring.cancel();
            }
            finish_stream();
        } catch (const Error& error) {
            input().ring.fail(error);
        }
        for (const Side& side : sides_) {
            side.gpu.poll();
            if (side.ring.has_failed())
                side.ring.note_reported();
            const std::scoped_lock order(side.ring.order_);
            side.ring.is_running_ = false;
        }
    }

    [[nodiscard]] std::uint64_t good() const {
        const std::uint64_t completed = sides_.back().ring.completed();
        return completed - std::min(completed, sides_.back().first);
    }

private:
    using Clock = std::chrono::steady_clock;

    struct Side {
        RingCore& ring;
        StreamConsumer& gpu;
        std::uint64_t first; ///< the number of the run's first frame
    };

    [[nodiscard]] const Side& input() const { return sides_.front(); }
    [[nodiscard]] Runtime& runtime() const { return input().gpu.runtime(); }

    [[nodiscard]] bool has_output() const { return !sides_.back().ring.memory().is_capture(); }

    static Side side_of(RingCore& ring) {
        if (ring.stream() == nullptr)
            refuse("the ring is not a stream ring", "create it on a GPU's stream");
        ring.require_owner();
        ring.check();
        const std::scoped_lock order(ring.order_);
        ring.check_request({});
        if (ring.state() == RingState::closed)
            refuse("the ring has been closed", "create a new one");
        if (ring.keeps_newest())
            refuse("run() takes every frame, and this ring keeps only the newest", "call next()");
        if (!ring.held_->empty())
            refuse("run() cannot begin while a frame is held", "destroy every frame first");
        ring.tidy(0);
        return {ring, static_cast<StreamConsumer&>(*ring.consumer_), ring.next_};
    }

    void check_loop() const {
        const Side& output = sides_.back();
        if (!input().ring.memory().is_capture() || output.ring.memory().is_capture())
            refuse("a closed loop leads from a capture ring to a playout ring",
                   "call run() on the one, and pass it the other");
        if (runtime().identity() != output.gpu.runtime().identity())
            refuse("the two rings are on different streams", "create them on the same one");
    }

    void pay_credits() const {
        for (const Side& side : sides_) {
            const std::scoped_lock order(side.ring.order_);
            side.gpu.pay_credit();
            side.gpu.follow_graph();
        }
    }

    void finish_stream() const {
        pay_credits();
        runtime().finish();
    }

    /// Throws the failure of the ring that caused it, if the other has only followed.
    void explain(const Error& error) const {
        if (error.reason() != Reason::interrupted &&
            input().gpu.gate().status() == P2P_STREAM_UPSTREAM)
            sides_.back().ring.check();
    }

    void call_work(void* stream, std::uint64_t frame) const {
        const auto slot = [&](const Side& side) { return side.gpu.slot(side.first + frame); };
        work_(stream, slot(input()), sides_.size() == 1 ? StreamSlot() : slot(sides_.back()));
    }

    /// Queues the step in front of a frame's work. Without `waits`, that only ends the previous
    /// one.
    void step(std::uint64_t frame, bool waits, bool in_graph) const {
        const std::uint64_t number = input().first + frame;
        if (has_output())
            runtime().barrier();
        runtime().launch({.kernel = sides_.size() == 1 ? Kernel::step : Kernel::loop_step,
                          .state = input().gpu.gate().state(),
                          .first = std::uint32_t(number % input().ring.memory().slots.size()),
                          .second = in_graph ? 0 : P2P_TURN(number),
                          .frames = waits ? 1U : 0U,
                          .output = sides_.back().gpu.gate().state()});
        if (waits)
            runtime().barrier();
    }

    /// Returns how many frames the graph has that begins with the run's frame `frame`.
    [[nodiscard]] std::uint64_t length_at(std::uint64_t frame, bool is_fast) const {
        const std::uint64_t left = limit_ - frame;
        if (const std::uint64_t rounds = round_up(long_graph, cycle_);
            is_fast && cycle_ < long_graph && rounds <= left)
            return rounds;
        return std::min({long_graph, cycle_ - frame % cycle_, left});
    }

    void record_graphs(void* recorder) {
        for (const Side& side : sides_)
            cycle_ = std::lcm(cycle_, side.ring.memory().slots.size());
        if (std::min(cycle_, limit_) > Ring::max_slots)
            refuse("the two rings return to the same pair of slots only after " +
                       std::to_string(cycle_) + " frames",
                   "give them the same number of slots");
        void* const stream = recorder != nullptr ? recorder : input().gpu.handle();
        const auto record = [&](std::uint64_t from, std::uint64_t frames, bool with_work) {
            return runtime().record(recorder, [&] {
                for (std::uint64_t frame = from; frame < from + frames; ++frame) {
                    step(frame, true, true);
                    if (with_work)
                        call_work(stream, frame);
                }
                if (has_output()) // which must not wait for the start of the next graph
                    step(from + frames, false, true);
            });
        };
        const auto add = [&](std::uint64_t frame, bool is_fast) {
            const std::pair key(frame % cycle_, length_at(frame, is_fast));
            if (key.second != 0 && !graphs_.contains(key))
                graphs_.emplace(key, record(key.first, key.second, true));
            return key.second;
        };
        // Work that goes to another stream would run now, on no frame, and never again.
        const std::uint64_t first = add(0, false);
        if (graphs_.begin()->second.nodes == record(0, first, false).nodes)
            refuse("the work has queued nothing on the ring's stream",
                   "pass that stream to each launch");
        for (std::uint64_t frame = first; frame < std::min(cycle_, limit_);)
            frame += add(frame, false);
        add(0, true);
        add(limit_ - limit_ % cycle_ % long_graph, false);
    }

    /// Returns `reached` if the run may go on. A loop that never waits would miss all of this.
    WaitStatus look_around(Patience& patience) {
        const Clock::time_point now = Clock::now();
        if (now - listened_at_ > 10ms) {
            listened_at_ = now;
            Interruptible::check();
        }
        for (const Side& side : sides_) {
            side.ring.check();
            if (!side.ring.hands_out() || (on_gpu_ && side.ring.state() == RingState::stopped))
                return WaitStatus::cancelled;
        }
        return patience.stop.stop_requested() ? WaitStatus::cancelled
               : patience.left() == 0ns       ? WaitStatus::timed_out
                                              : WaitStatus::reached;
    }

    void measure_speed() {
        const Clock::time_point now = Clock::now();
        const std::uint64_t completed = input().gpu.gate().completed();
        if (completed - measured_ < long_graph && now - measured_at_ < fast_graph)
            return;
        is_fast_ = now - measured_at_ < fast_graph * ((completed - measured_) / long_graph);
        measured_ = completed;
        measured_at_ = now;
    }

    /// Waits until so few frames are queued ahead of the card that the next ones are due.
    WaitStatus wait_for_room(Patience& patience) {
        RingCore& ring = input().ring;
        if (is_fast_) { // a sleep would outlast the work that the GPU has
            const std::uint64_t queued = ring.memory().needed(ring.next_);
            Patience short_time(std::min<std::chrono::nanoseconds>(patience.left(), fast_graph),
                                patience.stop);
            const WaitStatus status =
                ring.wait(queued - std::min(queued, 2 * long_graph), short_time, WaitPolicy::spin);
            if (status != WaitStatus::timed_out)
                return status;
            is_fast_ = false;
        }
        return input().gpu.wait_for_room(ring.goal(), patience, false);
    }

    WaitStatus advance_on_gpu(Patience& patience) {
        for (const Side& side : sides_)
            side.ring.start_own_card();
        while (queued_ < limit_) {
            WaitStatus status = wait_for_room(patience);
            if (status == WaitStatus::reached)
                status = look_around(patience);
            if (status != WaitStatus::reached)
                return status;
            measure_speed();
            const std::uint64_t frames = graphs_.empty() ? 1 : length_at(queued_, is_fast_);
            for (const Side& side : sides_) {
                const std::scoped_lock order(side.ring.order_);
                side.gpu.expect_steps(side.first + queued_ + frames);
                side.ring.pass(frames);
                side.ring.has_unreported_ = true;
            }
            const std::uint64_t frame = std::exchange(queued_, queued_ + frames);
            owes_step_ = graphs_.empty() || !has_output();
            if (graphs_.empty()) {
                step(frame, true, false);
                call_work(input().gpu.handle(), frame);
                runtime().submit();
            } else {
                graphs_.at({frame % cycle_, frames}).launch();
            }
        }
        return WaitStatus::reached;
    }

    /// Queues the credit of the last frame, unless a graph has done so.
    void end_steps() {
        if (std::exchange(owes_step_, false)) {
            step(queued_, false, false);
            runtime().submit();
        }
        for (const Side& side : sides_)
            side.gpu.note_queued();
    }

    WaitStatus advance_on_host(Patience& patience) {
        for (; queued_ < limit_; ++queued_) {
            // The output comes first, because only its slot can be put back.
            std::array<FrameInfo, 2> frames;
            RingCore* const output = sides_.size() == 2 ? &sides_.back().ring : nullptr;
            WaitStatus status = look_around(patience);
            if (status == WaitStatus::reached && output != nullptr)
                status = output->next(frames[1], patience, false);
            if (status != WaitStatus::reached)
                return status;
            const auto let_go = [&](RingCore& ring, const FrameInfo& frame, bool is_filled) {
                if (is_filled || ring.memory().is_capture())
                    ring.release(frame.number);
                else
                    ring.discard(frame.number);
            };
            bool has_input = false;
            const auto end = [&](bool is_filled) {
                if (output != nullptr)
                    let_go(*output, frames[1], is_filled);
                if (has_input)
                    let_go(input().ring, frames[0], is_filled);
            };
            try {
                status = input().ring.next(frames[0], patience, false);
                has_input = status == WaitStatus::reached;
                if (has_input)
                    call_work(input().gpu.handle(), queued_);
            } catch (...) {
                end(false);
                throw;
            }
            end(has_input);
            if (!has_input)
                return status;
        }
        return WaitStatus::reached;
    }

    void leave() {
        has_ended_ = true;
        limit_ = queued_;
        if (!std::exchange(on_gpu_, false))
            return;
        for (const Side& side : sides_) {
            const std::scoped_lock order(side.ring.order_);
            side.gpu.hand_to_host();
            side.ring.is_running_ = false;
            side.ring.arm_fd();
        }
    }

    const Work work_;
    std::uint64_t limit_;
    std::vector<Side> sides_; ///< the ring, and then its output if there is one
    bool on_gpu_ = false;
    bool has_ended_ = false;

    /// After this many frames, each ring is at the same slot again.
    std::uint64_t cycle_ = 1;
    /// The key is the first frame, within a cycle, and the number of frames.
    std::map<std::pair<std::uint64_t, std::uint64_t>, Graph> graphs_;

    std::uint64_t queued_ = 0;
    bool owes_step_ = false;
    bool is_fast_ = false;
    std::uint64_t measured_ = 0;
    Clock::time_point measured_at_;
    Clock::time_point listened_at_;
};

Run::Run(RingCore& ring, RingCore* output, Work work, std::uint64_t frames, void* recorder)
    : state_(std::make_unique<State>(ring, output, std::move(work), frames, recorder)) {}

Run::~Run() { state_->abandon(); }

void Run::whole(RingCore& ring, RingCore* output, Work work, std::uint64_t frames,
                Patience& patience, std::uint64_t& good) {
    Run run(ring, output, std::move(work), frames);
    try {
        Patience endless(forever);
        run.advance(patience);
        run.finish(endless);
    } catch (...) {
        run.state_->abandon();
        good = run.good();
        throw;
    }
    good = run.good();
}

WaitStatus Run::advance(Patience& patience) { return state_->advance(patience); }
WaitStatus Run::finish(Patience& patience) { return state_->finish(patience); }
std::uint64_t Run::good() const { return state_->good(); }

} // namespace p2p::detail
