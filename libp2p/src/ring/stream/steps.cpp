// SPDX-License-Identifier: MIT
#include "ring/stream/steps.hpp"

#include <numeric>

namespace p2p::detail {

void Steps::call_work(void* stream, std::uint64_t frame) const {
    const auto slot = [&](const RunSide& side) { return side.gpu.slot(side.first + frame); };
    work_(stream, slot(input()), sides_.size() == 1 ? StreamSlot() : slot(sides_.back()));
}

void Steps::step(std::uint64_t frame, bool waits, bool in_graph) const {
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

std::uint64_t Steps::length_at(std::uint64_t frame, bool is_fast) const {
    if (cycle_ == 0)
        return 1;
    const std::uint64_t left = limit_ - frame;
    const std::uint64_t rounds = round_up(long_graph, cycle_);
    return is_fast && cycle_ < long_graph && rounds <= left
               ? rounds
               : std::min({long_graph, cycle_ - frame % cycle_, left});
}

Graph Steps::record(void* recorder, std::uint64_t from, std::uint64_t frames,
                    bool with_work) const {
    return runtime().record(recorder, [&] {
        for (std::uint64_t frame = from; frame < from + frames; ++frame) {
            step(frame, true, true);
            if (with_work)
                call_work(recorder != nullptr ? recorder : input().gpu.handle(), frame);
        }
        if (has_output()) // which must not wait for the start of the next graph
            step(from + frames, false, true);
    });
}

void Steps::record(void* recorder) {
    if (!runtime().can_record(recorder))
        return;
    cycle_ = std::lcm(input().ring.memory().slots.size(), sides_.back().ring.memory().slots.size());
    if (std::min(cycle_, limit_) > Ring::max_slots)
        throw Error(Reason::bad_argument,
                    "the two rings return to the same pair of slots only after " +
                        std::to_string(cycle_) + " frames",
                    "give them the same number of slots");
    const auto add = [&](std::uint64_t frame, bool is_fast) {
        const std::pair key(frame % cycle_, length_at(frame, is_fast));
        if (key.second != 0 && !graphs_.contains(key))
            graphs_.emplace(key, record(recorder, key.first, key.second, true));
        return key.second;
    };
    // Work that goes to another stream would run now, on no frame, and never again.
    const std::uint64_t first = add(0, false);
    if (graphs_.begin()->second.nodes == record(recorder, 0, first, false).nodes)
        throw Error(Reason::bad_argument, "the work has queued nothing on the ring's stream",
                    "pass that stream to each launch");
    for (std::uint64_t frame = first; frame < std::min(cycle_, limit_);)
        frame += add(frame, false);
    add(0, true);
    add(limit_ - limit_ % cycle_ % long_graph, false);
}

void Steps::queue(std::uint64_t frame, std::uint64_t frames) {
    owes_credit_ = false; // a frame whose work throws must get none
    if (cycle_ != 0) {
        graphs_.at({frame % cycle_, frames}).launch();
    } else {
        step(frame, true, false);
        call_work(input().gpu.handle(), frame);
        runtime().submit();
    }
    worked_ = frame + frames;
    owes_credit_ = cycle_ == 0 || !has_output();
}

void Steps::end() {
    if (std::exchange(owes_credit_, false)) {
        step(worked_, false, false);
        runtime().submit();
    }
    for (const RunSide& side : sides_)
        side.gpu.note_queued(side.first + worked_);
}

} // namespace p2p::detail
