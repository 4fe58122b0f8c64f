// SPDX-License-Identifier: MIT
// Reads sources and writes results, with their constants and modifiers.
#pragma once

#include "mi210/shader/numbers.hpp"
#include "mi210/shader/wave.hpp"

namespace mi210::shader {

/// How an instruction takes an operand. A width of 1 means a mask with a bit for each lane.
struct Type {
    unsigned width;
    bool is_real;
    bool is_signed;
};

template <typename T>
inline constexpr Type type_of = {std::is_same_v<T, bool> ? 1 : width_of<T>, Real<T>,
                                 std::is_signed_v<T>};

/// A result that comes with a carry, or with a value for SCC.
template <typename T>
struct Flagged {
    T value;
    bool flag;
};

/// Returns an operand's bits as one lane sees them, before any modifier.
u64 operand_bits(const Wave& wave, const Operand& operand, Type type, unsigned lane = 0);

template <typename T>
T read(const Wave& wave, const Operand& operand, unsigned lane = 0) {
    return from_bits<T>(operand_bits(wave, operand, type_of<T>, lane));
}

/// One value of up to 64 bits for each lane.
struct Values {
    template <typename T>
    void set(unsigned lane, T value) {
        low[lane] = u32(bits_of(value));
        if constexpr (sizeof(T) == 8)
            high[lane] = u32(bits_of(value) >> 32U);
    }

    alignas(64) Row low;
    alignas(64) Row high;
};

/// The sources of one vector instruction for all lanes, and the way for its results back.
class Lanes {
public:
    /// The sources start at the operand `first`. One more than the text has is the destination.
    Lanes(Wave& wave, const Instruction& instruction, unsigned first, std::span<const Type> types);

    template <typename T>
    [[nodiscard]] T get(unsigned source, unsigned lane) const {
        if constexpr (sizeof(T) == 8)
            return from_bits<T>(join(low_[source][lane], high_[source][lane]));
        else
            return from_bits<T>(low_[source][lane]);
    }

    /// Calls `each(lane)` for at least the active lanes, in loops that the compiler can vectorise.
    template <typename Each>
    void for_rows(Each each) const {
        constexpr unsigned row = 16;
        for (unsigned first = 0; first < lane_count; first += row) {
            if (field(active_, first, row) == 0)
                continue;
            for (unsigned lane = 0; lane < row; ++lane)
                each(first + lane);
        }
    }

    /// Writes the active lanes of the destination. It may change `results`.
    void write(Values& results, Type type, bool keeps_other_half = false) const;
    /// Writes a scalar operand, with a one for each active lane whose flag is not 0.
    void write_mask(unsigned operand, const Row& flags) const;

private:
    void fetch(unsigned source, const Operand& operand, Type type);
    void modify(unsigned source, const Operand& operand, Type type);
    void shuffle(Type type);
    Values& own(unsigned source, Type type);

    Wave& wave_;
    const Instruction& instruction_;
    unsigned source_count_;
    u64 active_;
    std::array<const u32*, 3> low_;
    std::array<const u32*, 3> high_;
    std::array<Values, 3> copies_;
};

/// While it exists, the CPU rounds and flushes as the wave's MODE register says for one type.
class RealMode {
public:
    RealMode(const Wave& wave, Type type);
    RealMode(const RealMode&) = delete;
    RealMode& operator=(const RealMode&) = delete;
    ~RealMode();

private:
    unsigned saved_ = 0; ///< 0 if nothing was changed
};

} // namespace mi210::shader
