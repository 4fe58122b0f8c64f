// SPDX-License-Identifier: MIT
// These stand-ins let ROCm's packets for a GPU wait be observed. They show nothing about the real
// kernels, which the tests run on PoCL and on an NVIDIA GPU.
#include "mi210/launch.hpp"

#include "../../../../libp2p/src/stream/control.h"

#include <cstdlib>
#include <numeric>
#include <utility>

namespace mi210 {

namespace {

constexpr u32 half = 0x8000'0000U;

/// SIM_KFD_FAULT imitates a GPU that must fail the trial. If it is `stale`, the GPU's caches keep
/// old data. If it is `blind`, a running kernel never sees the marker change.
bool has_fault(std::string_view fault) {
    const char* value = std::getenv("SIM_KFD_FAULT");
    return value != nullptr && value == fault;
}

u64 control(const p2p_stream& ring, std::size_t offset) { return ring.control + offset; }

bool gate(const Launch& args) {
    const AddressSpace& memory = args.memory;
    auto ring = memory.get<p2p_stream>(args[0]);
    if (ring.status != 0)
        return true;
    const u64 count = ring.acquired + 1;
    const auto orders = memory.get<u64>(control(ring, offsetof(p2p_stream_control, orders)));
    const u32 seen = has_fault("blind") ? ring.start : memory.get<u32>(ring.marker);
    const u32 ahead = seen - (ring.start + u32(count) - ring.lag);
    const bool arrived = ahead < half;
    if (arrived && ahead > ring.released + ring.slots - count)
        ring.status = P2P_STREAM_OVERRUN;
    else if ((orders & (P2P_STREAM_ABORT | (arrived ? 0 : P2P_STREAM_NO_MORE_FRAMES))) != 0)
        ring.status = count <= ring.ready ? 0 : P2P_STREAM_CANCELLED;
    else if (!arrived && orders >> P2P_STREAM_ORDER_BITS == count)
        ring.status = P2P_STREAM_TIMED_OUT;
    else if (!arrived)
        return memory.put(control(ring, offsetof(p2p_stream_control, waiting)), count), false;
    ring.acquired = count;
    memory.put(args[0], ring);
    memory.put(control(ring, offsetof(p2p_stream_control, seen)), seen);
    memory.put(control(ring, offsetof(p2p_stream_control, status)), ring.status);
    return true;
}

bool credit(const Launch& args) {
    auto ring = args.memory.get<p2p_stream>(args[0]);
    if (ring.status != 0)
        return true;
    ++ring.released;
    args.memory.put(args[0], ring);
    if (ring.credit != 0)
        args.memory.put(ring.credit, u32(ring.start + ring.released));
    args.memory.put(control(ring, offsetof(p2p_stream_control, completed)), ring.released);
    return true;
}

bool probe(const Launch& args) {
    const auto ring = args.memory.get<p2p_stream>(args[0]);
    const auto words = args.words_at(args.memory.get<u64>(args[0] + sizeof ring), P2P_PROBE_WORDS);
    u32 sum = 0;
    for (std::size_t i = 0; i < words.size() && !has_fault("stale"); i += P2P_PROBE_STRIDE)
        sum += words[i];
    for (u64 group = 0; group < args.items; ++group)
        args.memory.put(control(ring, offsetof(p2p_control_page, sums)) + group * 4, sum);
    return true;
}

bool await_signal(const Launch& args) {
    const auto ring = args.memory.get<p2p_stream>(args[0]);
    const auto value = u32(args[1]);
    const auto ticket = u32(args[1] >> 32U);
    const auto word = args.memory.get<u32>(ring.marker);
    const u64 place = control(ring, ticket % P2P_TICKETS * sizeof ticket);
    if (word < value || word - value >= half)
        return args.memory.get<u32>(place + offsetof(p2p_control_page, tickets)) - ticket < half;
    args.memory.put(place + offsetof(p2p_control_page, passed), ticket);
    return true;
}

/// See tests/libp2p/stream/kernels.cl.
bool use_frame(const Launch& args, bool fill) {
    struct Tally {
        u32 frames, wrong, skipped, lengths;
    };
    const auto ring = args.memory.get<p2p_stream>(args[1]);
    const u64 record = ring.marker + P2P_RECORD_OFFSET + u32(args[3]) * sizeof(p2p_record);
    const u32 length = args.memory.get<p2p_record>(record).length;
    std::vector<u32> words = args.words_at(args[0], args.items);
    std::vector<Tally> tallies(args.items);
    args.memory.read(args[2], std::as_writable_bytes(std::span(tallies)));
    for (u32 i = 0; i < args.items; ++i) {
        Tally& tally = tallies[i];
        if (ring.status != 0) {
            ++tally.skipped;
            continue;
        }
        const u32 word = tally.frames++ * 0x9E3779B9U + i;
        tally.wrong += std::exchange(words[i], word) != word && !fill ? 1 : 0;
        tally.lengths += length;
    }
    if (fill)
        args.memory.write(args[0], std::as_bytes(std::span(words)));
    args.memory.write(args[2], std::as_bytes(std::span(tallies)));
    return true;
}

bool add_up(const Launch& args) {
    const std::vector<u32> words = args.words_at(args[0], args.items);
    args.memory.put(args[1],
                    std::accumulate(words.begin(), words.end(), args.memory.get<u32>(args[1])));
    return true;
}

} // namespace

StandIns stream_stand_ins() {
    return {{"gpup2p_gate", gate},
            {"gpup2p_credit", credit},
            {"gpup2p_probe", probe},
            {"gpup2p_signal", await_signal},
            {"check_frame", [](const Launch& args) { return use_frame(args, false); }},
            {"fill_frame", [](const Launch& args) { return use_frame(args, true); }},
            {"add_up", add_up},
            {"_Z6add_upPKjPj", add_up}};
}

} // namespace mi210
