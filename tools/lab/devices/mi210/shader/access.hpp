// SPDX-License-Identifier: MIT
// Moves data between vector registers and memory. Each family of memory instructions only has to
// turn its operands into flat addresses.
#pragma once

#include "mi210/shader/wave.hpp"

namespace mi210::shader {

using Addresses = std::array<u64, lane_count>;
/// The address of an access that is out of a buffer's range. It reads zeros, and writes nothing.
inline constexpr u64 out_of_range = ~u64{0};

/// How the bytes in memory relate to those in the registers.
struct Transfer {
    enum class Half { none, low, high };

    const char* name;     ///< in flat, global, scratch and buffer instructions
    const char* lds_name; ///< in LDS instructions
    unsigned size;
    bool is_signed = false;
    Half half = Half::none; ///< if set, the other half of the register is not touched
};

/// An empty name makes an opcode that no instruction has.
struct Atomic {
    std::string name;     ///< in flat, global and buffer instructions; may be empty
    std::string lds_name; ///< in LDS instructions, without the type; may be empty
    std::string lds_type;
    unsigned size;
    u64 (*apply)(u64 old, u64 data, u64 second);
    bool has_second = false; ///< for a compare-and-swap, `second` is the value to compare with
};

std::span<const Transfer> all_loads();
std::span<const Transfer> all_stores();
std::span<const Atomic> all_atomics();

// These act on the active lanes. `coherent` is the instruction's `glc` bit.
void load(Wave& wave, const Addresses& from, const Transfer& transfer, unsigned reg, bool coherent);
void store(Wave& wave, const Addresses& to, const Transfer& transfer, unsigned reg);
/// Puts the old values into `result`, unless that is null.
void update(Wave& wave, const Addresses& at, const Atomic& atomic, unsigned data, unsigned second,
            const Operand* result);

// These act on one lane.
void read_bytes(Wave& wave, unsigned lane, u64 address, std::span<std::byte> to, bool coherent);
void write_bytes(Wave& wave, unsigned lane, u64 address, std::span<const std::byte> from);

} // namespace mi210::shader
