// SPDX-License-Identifier: MIT
// A decoded instruction of gfx90a.
#pragma once

#include "mi210/bits.hpp"

#include <array>
#include <functional>

namespace mi210::shader {

struct Instruction;
struct Wave;

using Semantics = std::function<void(Wave&, const Instruction&)>;

/// Scalar registers that have a name, as numbered in an instruction.
namespace sgpr {
inline constexpr unsigned flat_scratch = 102;
inline constexpr unsigned xnack_mask = 104;
inline constexpr unsigned vcc = 106;
inline constexpr unsigned m0 = 124;
inline constexpr unsigned exec = 126;
inline constexpr unsigned scc = 253;
} // namespace sgpr

/// The accumulation registers follow the ordinary vector registers.
inline constexpr unsigned first_agpr = 256;

struct Operand {
    enum class Kind : u8 {
        none, ///< `off`, or a symbol whose value the semantics take from the encoding
        scalar,
        vector,
        integer, ///< an inline constant
        real,    ///< an inline constant, whose bits depend on the instruction's type
        literal
    };

    Kind kind = Kind::none;
    bool negate = false;
    bool absolute = false;
    bool sign_extend = false;
    unsigned reg = 0;
    unsigned count = 1; ///< of registers
    u64 value = 0;      ///< for a real, the bits of a double
};

/// The bits of a register that SDWA selects.
struct Part {
    unsigned first = 0;
    unsigned width = 32;
};

/// What SDWA does with the other bits of the destination.
enum class Unused : u8 { zero, sign_extend, preserve };

struct Instruction {
    const Semantics* semantics = nullptr;
    u64 encoding = 0;
    unsigned size = 0;
    bool is_vector_alu = false;

    unsigned operand_count = 0;
    std::array<Operand, 6> operands;

    // Modifiers of arithmetic. Each mask has a bit for each source.
    bool clamp = false;
    float scale = 1;
    unsigned op_sel = 0;
    unsigned op_sel_hi = 0;
    unsigned neg_lo = 0;
    unsigned neg_hi = 0;
    bool dpp = false;
    std::array<Part, 3> source_parts;
    Part destination_part;
    Unused unused = Unused::zero;

    // Modifiers of memory accesses
    std::int64_t offset = 0;
    bool glc = false;
    bool offen = false;
    bool idxen = false;
    unsigned dmask = 0;

    std::string text;

    const Operand& operator[](unsigned index) const { return operands[index]; }
    /// The signed constant of a scalar instruction that has one in its encoding.
    [[nodiscard]] std::int16_t immediate() const { return std::int16_t(encoding); }
};

} // namespace mi210::shader
