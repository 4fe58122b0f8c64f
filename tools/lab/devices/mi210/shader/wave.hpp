// SPDX-License-Identifier: MIT
// A wavefront: 64 work-items, called lanes, that share one program counter.
#pragma once

#include "mi210/caches.hpp"
#include "mi210/shader/instruction.hpp"

#include <bit>

namespace mi210::shader {

inline constexpr unsigned lane_count = 64;
/// One vector register, with a word for each lane.
using Row = std::array<u32, lane_count>;

// The flat addresses of a group's LDS and of a lane's scratch memory, as KFD assigns them.
inline constexpr u64 lds_aperture = u64{1} << 48U;
inline constexpr u64 scratch_aperture = u64{2} << 48U;
inline constexpr u64 aperture_size = u64{1} << 32U;

/// The model keeps scratch memory itself, instead of asking ROCr for it. A buffer descriptor with
/// this base, which no process can map, refers to it.
inline constexpr u64 scratch_buffer = u64{1} << 47U;

/// Fields of the MODE register.
namespace mode {
inline constexpr unsigned round_single = 0;
inline constexpr unsigned round_other = 2;
inline constexpr unsigned denormal_single = 4;
inline constexpr unsigned denormal_other = 6;
inline constexpr unsigned clamp_nan_to_zero = 8;
inline constexpr unsigned ieee = 9;
inline constexpr unsigned index_registers = 27;
} // namespace mode

/// What a dispatch's waves can reach outside themselves.
struct Surroundings {
    Caches* caches = nullptr;
    /// Signals one of KFD's events.
    std::function<void(u32 event)> interrupt;
};

struct Wave {
    enum class State { running, sleeping, at_barrier, ended };

    [[nodiscard]] u64 pair(unsigned reg) const { return join(scalars[reg], scalars[reg + 1]); }
    void set_pair(unsigned reg, u64 value) {
        scalars[reg] = u32(value);
        scalars[reg + 1] = u32(value >> 32U);
    }
    [[nodiscard]] u64 exec() const { return pair(sgpr::exec); }
    [[nodiscard]] bool scc() const { return scalars[sgpr::scc] != 0; }
    void set_scc(bool value) { scalars[sgpr::scc] = value ? 1 : 0; }
    [[nodiscard]] Caches& caches() const { return *surroundings->caches; }

    /// Returns the bits of a register or an integer constant, as one lane sees them.
    [[nodiscard]] u64 bits(const Operand& operand, unsigned lane = 0) const {
        if (operand.kind == Operand::Kind::vector)
            return join(vectors[operand.reg][lane],
                        operand.count > 1 ? vectors[operand.reg + 1][lane] : 0);
        if (operand.kind == Operand::Kind::scalar)
            return operand.count > 1 ? pair(operand.reg) : scalars[operand.reg];
        return operand.value;
    }

    State state = State::ended;
    u64 pc = 0; ///< while an instruction executes, the address of the next one
    u32 mode = 0;
    unsigned unit = 0;
    const Surroundings* surroundings = nullptr;
    std::span<std::byte> lds;
    u64 scratch_size = 0; ///< for each lane
    std::vector<std::byte> scratch;
    std::array<u32, 256> scalars;
    /// The spare rows let any register start the longest operand.
    alignas(64) std::array<Row, 2 * first_agpr + 32> vectors;
};

/// Calls `each(lane)` for the lanes of `mask`, in ascending order.
template <typename Each>
void for_each_lane(u64 mask, Each each) {
    for (; mask != 0; mask &= mask - 1)
        each(unsigned(std::countr_zero(mask)));
}

} // namespace mi210::shader
