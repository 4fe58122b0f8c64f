// SPDX-License-Identifier: MIT
// Instructions that move data between lanes, or that depend on the lane's number.
#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/operands.hpp"

namespace mi210::shader {

namespace {

/// Counts the bits of one half of a mask that belong to lower lanes.
template <unsigned FirstLane>
void count_lower_lanes(Wave& w, const Instruction& i) {
    for_each_lane(w.exec(), [&](unsigned lane) {
        const u64 lower = u64{read<u32>(w, i[1], lane)} << FirstLane & ((u64{1} << lane) - 1);
        w.vectors[i[0].reg][lane] = u32(std::popcount(lower)) + read<u32>(w, i[2], lane);
    });
}

/// Gives each active lane the value of the lane `source_of(lane)`, or 0 if that one is inactive.
template <typename Source>
void gather(Wave& wave, const Operand& to, const Operand& from, Source source_of) {
    const Row values = wave.vectors[from.reg];
    for_each_lane(wave.exec(), [&](unsigned lane) {
        const unsigned source = source_of(lane);
        wave.vectors[to.reg][lane] = bit(wave.exec(), source) ? values[source] : 0;
    });
}

/// The permutations name a lane by its byte address.
unsigned addressed_lane(const Wave& w, const Instruction& i, unsigned lane) {
    return (w.vectors[i[1].reg][lane] + u32(i.offset)) / sizeof(u32) % lane_count;
}

void scatter(Wave& w, const Instruction& i) {
    Row received = {};
    for_each_lane(w.exec(), [&](unsigned lane) {
        received[addressed_lane(w, i, lane)] = w.vectors[i[2].reg][lane];
    });
    for_each_lane(w.exec(), [&](unsigned lane) { w.vectors[i[0].reg][lane] = received[lane]; });
}

void swizzle(Wave& w, const Instruction& i) {
    const u32 pattern = field(i.encoding, 0, 16);
    if (pattern >= 0xC000)
        throw std::runtime_error("the model does not have the rotating and FFT swizzles");
    gather(w, i[0], i[1], [&](unsigned lane) {
        if (const bool within_quads = bit(pattern, 15); within_quads)
            return (lane & ~3U) + field(pattern, 2 * (lane & 3U), 2);
        const u32 masked = (lane & field(pattern, 0, 5)) | field(pattern, 5, 5);
        return (lane & 32U) + (masked ^ field(pattern, 10, 5));
    });
}

} // namespace

void add_cross_lane(Opcodes& opcodes) {
    opcodes["v_readfirstlane_b32"] = +[](Wave& w, const Instruction& i) {
        w.scalars[i[0].reg] = read<u32>(w, i[1], std::countr_zero(w.exec()) % lane_count);
    };
    opcodes["v_readlane_b32"] = +[](Wave& w, const Instruction& i) {
        w.scalars[i[0].reg] = read<u32>(w, i[1], read<u32>(w, i[2]) % lane_count);
    };
    opcodes["v_writelane_b32"] = +[](Wave& w, const Instruction& i) {
        w.vectors[i[0].reg][read<u32>(w, i[2]) % lane_count] = read<u32>(w, i[1]);
    };
    opcodes["v_swap_b32"] = +[](Wave& w, const Instruction& i) {
        for_each_lane(w.exec(), [&](unsigned lane) {
            std::swap(w.vectors[i[0].reg][lane], w.vectors[i[1].reg][lane]);
        });
    };
    opcodes["v_mbcnt_lo_u32_b32"] = count_lower_lanes<0>;
    opcodes["v_mbcnt_hi_u32_b32"] = count_lower_lanes<32>;
    opcodes["ds_bpermute_b32"] = +[](Wave& w, const Instruction& i) {
        gather(w, i[0], i[2], [&](unsigned lane) { return addressed_lane(w, i, lane); });
    };
    opcodes["ds_permute_b32"] = scatter;
    opcodes["ds_swizzle_b32"] = swizzle;
}

} // namespace mi210::shader
