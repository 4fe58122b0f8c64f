// SPDX-License-Identifier: MIT
// Measures how many frames a second pass through a wait, a kernel and a credit, beside NVIDIA's
// loop of cuStreamWaitValue32, the kernel and cuStreamWriteValue32.
#include "by_hand.hpp"

using namespace bench;

namespace {

/// A sample of run() is one call, with the recording of its graphs. It lasts about 0.2 s.
const unsigned in_run = or_rehearsed(1600 * ByHand::in_graph, ByHand::in_graph);
const unsigned in_loop = or_rehearsed(8192, 16);

/// Queues the work for the frame at an address.
using FrameWork = std::function<void(const void*)>;

Contender through_run(p2p::StreamRing& ring, Lane& lane, unsigned frames, const FrameWork& work) {
    return {lane, frames, [&ring, work](unsigned count) {
                const auto each = [&](const p2p::StreamSlot& slot) { work(slot.data()); };
                check_run(ring, ring.run(each, {.frames = count}), count);
            }};
}

Contender through_next(p2p::StreamRing& ring, Lane& lane, unsigned frames, const FrameWork& work) {
    return {lane, frames, [&ring, work](unsigned count) {
                for (; count != 0; --count)
                    work(ring.next().value().data());
            }};
}

Contender nvidias(ByHand& hand, unsigned frames, const FrameWork& work) {
    return {hand.lane, frames, [&hand, work](unsigned count) {
                hand.stream_waits(count, [&](unsigned slot) { work(hand.lane.slots[slot]); });
            }};
}

/// The rings for run() and next(), and NVIDIA's loop on as many slots.
struct Field {
    Field(const Session& cuda, unsigned slots, unsigned frame_size = 4096)
        : run_ring(cuda.ring({.frame_size = frame_size, .slots = slots})),
          next_ring(cuda.ring({.frame_size = frame_size, .slots = slots})),
          run_lane(cuda, run_ring), next_lane(cuda, next_ring), hand(cuda, run_lane, frame_size) {}

    void check(const Contender& run, const Contender& next) {
        next_ring.drain();
        require(run_ring.completed() == frames_of(run) && next_ring.completed() == frames_of(next),
                "frames were lost");
    }

    p2p::StreamRing run_ring;
    p2p::StreamRing next_ring;
    Lane run_lane;
    Lane next_lane;
    ByHand hand;
};

FrameWork empty_kernel(const Session& cuda) {
    return [&cuda, kernel = cuda.kernel("nothing")](const void*) { cuda.gpu.launch(kernel, 1, 1); };
}

/// The rows with targets, and the fastest hand-written forms of the same loops.
void eight_slots(const Session& cuda) {
    const FrameWork work = empty_kernel(cuda);
    const Work by_slot = [&](unsigned) { work(nullptr); };
    Field field(cuda, 8);
    Contender run = through_run(field.run_ring, field.run_lane, in_run, work);
    Contender next = through_next(field.next_ring, field.next_lane, in_loop, work);
    Contender baseline = nvidias(field.hand, in_loop, work);

    ByHand graphed(cuda, field.run_lane, 4096, 6);
    Contender graph{graphed.lane, in_loop * 4, graphed.graph(by_slot, graphed.can_overlap())};
    ByHand spun(cuda, field.run_lane, 4096, 2);
    Contender spin{spun.lane, in_loop, [&](unsigned frames) { spun.host_spins(frames, by_slot); }};

    const p2p::StreamRing ring = cuda.ring({.slots = 8, .wait = p2p::StreamWait::persistent});
    Lane lane(cuda, ring);
    Contender resident{lane, in_loop, [&](unsigned frames) {
                           cuda.gpu.launch(cuda.kernel("resident"), 1, 1, ring.device(), nullptr,
                                           frames, 8U);
                       }};

    race(cuda, {&run, &baseline, &next, &graph, &spin, &resident}, 11, false);
    field.check(run, next);
    require(ring.completed() == frames_of(resident), "frames were lost");
    print_rates({.name = "run_frames", .at_least = 3, .note = cuda.gpu.name()}, run, baseline);
    print_rates({.name = "run_frames_by_hand"}, graph, baseline);
    print_rates({.name = "ring_frames", .at_least = 1.2}, next, baseline);
    print_rates({.name = "ring_frames_by_hand"}, spin, baseline);
    print_rates({.name = "persistent_frames", .at_least = 2}, resident, baseline);
}

void other_slots(const Session& cuda, unsigned slots) {
    const FrameWork work = empty_kernel(cuda);
    Field field(cuda, slots);
    Contender run = through_run(field.run_ring, field.run_lane, in_run - 1, work);
    Contender next = through_next(field.next_ring, field.next_lane, in_loop, work);
    Contender baseline = nvidias(field.hand, in_loop, work);
    race(cuda, {&run, &baseline, &next}, 3, false);
    field.check(run, next);
    const std::string suffix = "_" + std::to_string(slots) + "_slots";
    print_rates({.name = "run_frames" + suffix}, run, baseline);
    print_rates({.name = "ring_frames" + suffix}, next, baseline);
}

void large_frames(const Session& cuda) {
    const unsigned size = or_rehearsed(64 << 20, 64 << 10);
    const unsigned frames = or_rehearsed(50, 6);
    const std::array readers = {Reader(cuda, size), Reader(cuda, size), Reader(cuda, size)};
    const auto work = [&](std::size_t i) {
        return [&reader = readers.at(i)](const void* frame) { reader.queue(frame); };
    };
    Field field(cuda, 4, size);
    Contender run = through_run(field.run_ring, field.run_lane, frames, work(0));
    Contender next = through_next(field.next_ring, field.next_lane, frames, work(1));
    Contender baseline = nvidias(field.hand, frames, work(2));
    race(cuda, {&run, &baseline, &next}, 3, true);
    field.check(run, next);
    for (const Reader& reader : readers)
        reader.check(frames_of(run));
    print_rates({.name = "run_frames_64mib"}, run, baseline);
    print_rates({.name = "ring_frames_64mib"}, next, baseline);
}

/// Measures the time from a call of run() until its first kernel has run, beside recording and
/// launching one graph by hand.
void setup(const Session& cuda) {
    p2p::StreamRing ring = cuda.ring({.slots = 8});
    Lane lane(cuda, ring);
    ByHand hand(cuda, lane);
    volatile unsigned* const reply = cuda.word();
    const auto work = [&, answer = cuda.kernel("answer")](const auto& /*slot*/) {
        cuda.gpu.launch(answer, 1, 1, reply, 1U);
    };
    const auto time = [&](Lane& fed, const std::function<void(std::stop_token)>& begin) {
        const EagerCard card(fed, false);
        const std::stop_source seen;
        Clock::time_point end;
        *reply = 0;
        std::thread watcher([&] {
            while (*reply == 0) {
            }
            end = Clock::now();
            seen.request_stop();
        });
        const Clock::time_point start = Clock::now();
        begin(seen.get_token());
        watcher.join();
        cuda.gpu.finish();
        return std::chrono::duration<double, std::milli>(end - start).count();
    };
    Row row{.name = "run_setup", .unit = "ms"};
    while (row.ours.size() < or_rehearsed(21, 2)) {
        row.ours.push_back(time(lane, [&](const auto& stop) { ring.run(work, {.stop = stop}); }));
        row.baseline.push_back(time(hand.lane, [&](const auto& /*stop*/) {
            hand.graph(work, hand.can_overlap())(ByHand::in_graph);
        }));
    }
    row.note = "p99 is a ring's first call, which also tries the GPU's wait";
    row.print();
}

} // namespace

int main() {
    if (!has_cuda("run_frames"))
        return 0;
    const Session cuda;
    eight_slots(cuda);
    for (const unsigned slots : {3U, 4U, or_rehearsed(1000, 100)})
        other_slots(cuda, slots);
    large_frames(cuda);
    setup(cuda);
}
