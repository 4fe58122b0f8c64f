// SPDX-License-Identifier: MIT
// Measures the time from a marker write until the host sees its effect, at 1,000 frames a second.
#include "by_hand.hpp"

using namespace bench;
using namespace std::chrono_literals;

namespace {

/// A ring and a hand-written loop, whose work stores the number of the slot.
struct Duel {
    explicit Duel(const Session& session, const p2p::RingOptions& options = {})
        : cuda(session), ring(cuda.ring(options)) {
        *reply = ~0U;
    }

    /// Takes frames through next().
    void next(unsigned frames) {
        for (; frames != 0; --frames)
            work(ring.next().value().slot());
    }

    /// Prints the row, and returns the load of the ring's side.
    Row measure(Row row, unsigned turns, const std::function<void(unsigned)>& ours,
                const std::function<void(unsigned)>& baseline,
                std::chrono::microseconds jitter = {}) {
        // Each turn ends at the last slot, so the other side's last reply is never mistaken.
        const auto answered = [this](unsigned frame) { return *reply == frame % lane.size(); };
        Responder first{lane, ours, answered};
        Responder second{hand.lane, baseline, answered};
        respond(cuda, {&first, &second}, turns, jitter);
        ring.drain();
        row.unit = "us";
        row.ours = first.times;
        row.baseline = second.times;
        row.print();
        return {.name = row.name + "_cpu",
                .unit = "% of a core",
                .ours = first.load,
                .baseline = {100}};
    }

    const Session& cuda;
    p2p::StreamRing ring;
    Lane lane{cuda, ring};
    ByHand hand{cuda, lane};
    volatile unsigned* const reply = cuda.word();
    const Work work = [this, answer = cuda.kernel("answer")](unsigned slot) {
        cuda.gpu.launch(answer, 1, 1, reply, slot);
    };
};

void through_run(const Session& cuda) {
    Duel duel(cuda);
    const auto work = [&](const p2p::StreamSlot& slot) { duel.work(slot.index); };
    duel.measure(
            {.name = "run_to_kernel", .at_most = 0.45, .note = cuda.gpu.name()}, 3,
            [&](unsigned frames) {
                check_run(duel.ring, duel.ring.run(work, {.frames = frames}), frames);
            },
            [&](unsigned frames) { duel.hand.stream_waits(frames, duel.work); })
        .print();
}

/// Compares the host's wait with a thread that spins on the word, and then launches.
Row on_the_host(const Session& cuda, const Row& row, unsigned turns, p2p::WaitPolicy policy,
                std::chrono::microseconds jitter = {}) {
    Duel duel(cuda, {.policy = policy});
    return duel.measure(
        row, turns, [&](unsigned frames) { duel.next(frames); },
        [&](unsigned frames) { duel.hand.host_spins(frames, duel.work); }, jitter);
}

void behind_the_gate(const Session& cuda) {
    Duel duel(cuda, {.wait = p2p::StreamWait::gpu});
    Row load = duel.measure(
        {.name = "stream_to_kernel", .at_most = 1.15}, 3,
        [&](unsigned frames) { duel.next(frames); },
        [&](unsigned frames) { duel.hand.bare_polls(frames, duel.work); });
    load.at_most = 0.03;
    load.print();
}

void persistent(const Session& cuda) {
    Duel duel(cuda, {.wait = p2p::StreamWait::persistent});
    ByHand& hand = duel.hand;
    duel.measure(
        {.name = "persistent_to_kernel", .at_most = 1.1}, 2,
        [&](unsigned frames) {
            cuda.gpu.launch(cuda.kernel("resident"), 1, 1, duel.ring.device(), duel.reply, frames,
                            duel.lane.size());
        },
        [&](unsigned frames) {
            cuda.gpu.launch(cuda.kernel("spin"), 1, 1, hand.lane.marker, hand.credit, duel.reply,
                            hand.taken, hand.taken + frames, hand.lane.size());
            hand.taken += frames;
        });
}

/// The card of a closed loop waits for the output's index, and then reads and checks the result.
Responder closed_loop(Lane& in, Lane& out, const std::function<void(unsigned)>& take) {
    return {in, take, [&out](unsigned frame) { return out.credit() == frame + 1; },
            [&out](unsigned frame) {
                require(out.first_word(frame) == stamp_of(frame) + 1, "the output was wrong");
                *out.marker = frame + 1;
                out.interrupt(frame + 1);
            }};
}

double median(std::vector<double> samples) {
    std::ranges::sort(samples);
    return samples.at(samples.size() / 2);
}

/// The baseline is the faster of two graphs, with and without programmatic dependent launch.
void loop(const Session& cuda) {
    const auto work = [&, kernel = cuda.kernel("increment")](const void* from, void* to) {
        cuda.gpu.launch(kernel, 1, 1, from, to);
    };
    p2p::StreamRing input = cuda.ring();
    p2p::StreamRing output = cuda.ring({.direction = p2p::Direction::playout});
    Lane in(cuda, input);
    Lane out(cuda, output);
    Responder ours = closed_loop(in, out, [&](unsigned frames) {
        const auto each = [&](const auto& from, const auto& to) { work(from.data(), to.data()); };
        check_run(input, input.run(output, each, {.frames = frames}), frames);
    });

    const auto by_hand = [&](ByHand& from, ByHand& to, bool overlaps) {
        const Work each = [&](unsigned slot) { work(from.lane.slots[slot], to.lane.slots[slot]); };
        return closed_loop(from.lane, to.lane, from.graph(each, overlaps, &to));
    };
    std::array hands = {ByHand(cuda, in), ByHand(cuda, out), ByHand(cuda, in, 4096, 6),
                        ByHand(cuda, out, 4096, 6)};
    Responder plain = by_hand(hands[0], hands[1], false);
    Responder overlapped = by_hand(hands[2], hands[3], hands[2].can_overlap());
    respond(cuda, {&ours, &plain, &overlapped}, 3);

    const bool overlaps = median(overlapped.times) < median(plain.times);
    Row{.name = "loop_latency",
        .unit = "us",
        .at_most = 1.15,
        .note = overlaps ? "the baseline uses programmatic dependent launch" : "",
        .ours = ours.times,
        .baseline = (overlaps ? overlapped : plain).times}
        .print();
}

} // namespace

int main() {
    if (!has_cuda("run_to_kernel"))
        return 0;
    const Session cuda;
    const p2p::WaitPolicy usual = p2p::RingOptions().policy;
    Row load =
        on_the_host(cuda, {.name = "ring_to_kernel", .at_most = 1.15, .p99_at_most = 2}, 4, usual);
    load.at_most = 0.15;
    load.print();
    on_the_host(cuda, {.name = "ring_to_kernel_jitter"}, 1, usual, 300us).print();
    on_the_host(cuda, {.name = "ring_to_kernel_spin", .at_most = 1.1}, 2, p2p::WaitPolicy::spin);
    behind_the_gate(cuda);
    persistent(cuda);
    through_run(cuda);
    loop(cuda);
}
