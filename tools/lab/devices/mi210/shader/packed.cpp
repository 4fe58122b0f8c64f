// SPDX-License-Identifier: MIT
// Instructions on several values in one operand: packed and mixed arithmetic, and dot products.
#include "mi210/shader/per_lane.hpp"

#include <cmath>

namespace mi210::shader {

namespace {

/// One lane of an instruction. A source that the text does not have is the destination.
struct Lane {
    [[nodiscard]] const Operand& operand(unsigned source) const {
        return instruction[source + 1 < instruction.operand_count ? source + 1 : 0];
    }

    /// Returns the half of a source that goes into the low or the high half of the result.
    template <typename T>
    [[nodiscard]] T half(unsigned source, bool high) const {
        const Operand& from = operand(source);
        const bool upper = bit(high ? instruction.op_sel_hi : instruction.op_sel, source);
        const u64 bits = operand_bits(wave, from, type_of<T>, index) >> (upper ? width_of<T> : 0);
        const bool negate = bit(high ? instruction.neg_hi : instruction.neg_lo, source);
        return from_bits<T>(bits ^ u64{negate} << (width_of<T> - 1));
    }

    template <typename T>
    [[nodiscard]] T whole(unsigned source) const {
        return read<T>(wave, operand(source), index);
    }

    /// Narrows an exact result, with the `clamp` modifier if the instruction has it.
    template <typename T, typename Wider>
    [[nodiscard]] T narrow(Wider value) const {
        if constexpr (Real<T>)
            return instruction.clamp ? clamp_to_unit(T(value)) : T(value);
        else
            return instruction.clamp ? saturate<T>(i64(value)) : T(value);
    }

    const Wave& wave;
    const Instruction& instruction;
    unsigned index;
};

/// Makes an instruction of a lambda that takes a Lane, and returns its 32 or 64 bits.
template <typename Element, typename Lambda>
Execute by_lane(Lambda /*lambda*/) {
    return [](Wave& wave, const Instruction& instruction) {
        if (instruction.dpp)
            throw std::runtime_error("the model has no DPP for this instruction");
        const RealMode mode(wave, type_of<Element>);
        for_each_lane(wave.exec(), [&](unsigned lane) {
            const auto result = bits_of(Lambda()(Lane{wave, instruction, lane}));
            wave.vectors[instruction[0].reg][lane] = u32(result);
            if constexpr (sizeof result == 8)
                wave.vectors[instruction[0].reg + 1][lane] = u32(result >> 32U);
        });
    };
}

/// Makes an instruction of a lambda that computes one half from two or three values of T.
template <typename T, typename Lambda>
Execute on_halves(Lambda /*lambda*/) {
    return by_lane<T>([](const Lane& lane) {
        using Both = std::conditional_t<sizeof(T) == 2, u32, u64>;
        const auto compute = [&](bool high) -> Both {
            const T a = lane.half<T>(0, high);
            const T b = lane.half<T>(1, high);
            if constexpr (std::is_invocable_v<Lambda, T, T>)
                return bits_of(lane.narrow<T>(Lambda()(a, b)));
            else
                return bits_of(lane.narrow<T>(Lambda()(a, b, lane.half<T>(2, high))));
        };
        return compute(false) | compute(true) << width_of<T>;
    });
}

template <typename T>
void add_halves(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    opcodes["v_pk_add_" + type] = on_halves<T>([](T a, T b) { return a + b; });
    opcodes["v_pk_min_" + type] = on_halves<T>([](T a, T b) { return smaller(a, b); });
    opcodes["v_pk_max_" + type] = on_halves<T>([](T a, T b) { return larger(a, b); });
    if constexpr (Real<T>) {
        opcodes["v_pk_mul_" + type] = on_halves<T>([](T a, T b) { return a * b; });
        opcodes["v_pk_fma_" + type] = opcodes["v_pk_fmac_" + type] = on_halves<T>(
            [](T a, T b, T c) { return std::fma(Wide<T>(a), Wide<T>(b), Wide<T>(c)); });
    } else {
        opcodes["v_pk_sub_" + type] = on_halves<T>([](T a, T b) { return a - b; });
        opcodes["v_pk_mad_" + type] = on_halves<T>([](T a, T b, T c) { return i64{a} * b + c; });
    }
}

/// Each source is an f32 or, if its bit of op_sel_hi is set, one half as an f16.
f32 mixed_fma(const Lane& lane) {
    const auto source = [&](unsigned index) {
        const f32 value = bit(lane.instruction.op_sel_hi, index) ? f32(lane.half<f16>(index, false))
                                                                 : lane.whole<f32>(index);
        const f32 size = lane.operand(index).absolute ? std::abs(value) : value;
        return lane.operand(index).negate ? -size : size;
    };
    return std::fma(source(0), source(1), source(2));
}

template <unsigned First>
Execute mixed_fma_to_half() {
    return by_lane<f32>([](const Lane& lane) {
        const auto others =
            u32(lane.wave.bits(lane.instruction[0], lane.index)) & ~(0xFFFFU << First);
        return others | u32{bits_of(lane.narrow<f16>(mixed_fma(lane)))} << First;
    });
}

/// `T` is the type of the sum, whose sign the parts share.
template <typename T, unsigned Width>
Execute integer_dot() {
    return by_lane<T>([](const Lane& lane) {
        using Half = std::conditional_t<std::is_signed_v<T>, i16, u16>;
        const auto part = [&](unsigned source, unsigned at) -> i64 {
            return Width == 16 ? lane.half<Half>(source, at != 0)
                               : extract(lane.whole<T>(source), at, Width);
        };
        i64 sum = lane.whole<T>(2);
        for (unsigned at = 0; at < 32; at += Width)
            sum += part(0, at) * part(1, at);
        return lane.narrow<T>(sum);
    });
}

void add_dot_products(Opcodes& opcodes) {
    opcodes["v_dot2_f32_f16"] = opcodes["v_dot2c_f32_f16"] = by_lane<f32>([](const Lane& lane) {
        f64 sum = bit(lane.instruction.neg_lo, 2) ? -lane.whole<f32>(2) : lane.whole<f32>(2);
        for (const bool high : {false, true})
            sum += f64(lane.half<f16>(0, high)) * f64(lane.half<f16>(1, high));
        return lane.narrow<f32>(sum);
    });
    opcodes["v_dot2_i32_i16"] = opcodes["v_dot2c_i32_i16"] = integer_dot<i32, 16>();
    opcodes["v_dot4_i32_i8"] = opcodes["v_dot4c_i32_i8"] = integer_dot<i32, 8>();
    opcodes["v_dot8_i32_i4"] = opcodes["v_dot8c_i32_i4"] = integer_dot<i32, 4>();
    opcodes["v_dot2_u32_u16"] = integer_dot<u32, 16>();
    opcodes["v_dot4_u32_u8"] = integer_dot<u32, 8>();
    opcodes["v_dot8_u32_u4"] = integer_dot<u32, 4>();
}

} // namespace

void add_packed(Opcodes& opcodes) {
    add_halves<u16>(opcodes);
    add_halves<i16>(opcodes);
    add_halves<f16>(opcodes);
    add_halves<f32>(opcodes);
    opcodes["v_pk_mul_lo_u16"] = on_halves<u16>([](u16 a, u16 b) { return u32{a} * b; });
    opcodes["v_pk_lshlrev_b16"] = on_halves<u16>([](u16 n, u16 a) { return u16(a << n % 16); });
    opcodes["v_pk_lshrrev_b16"] = on_halves<u16>([](u16 n, u16 a) { return a >> n % 16; });
    opcodes["v_pk_ashrrev_i16"] = on_halves<i16>([](i16 n, i16 a) { return a >> (n & 15); });
    opcodes["v_pk_mov_b32"] = by_lane<u32>(
        [](const Lane& lane) { return join(lane.half<u32>(0, false), lane.half<u32>(1, false)); });

    opcodes["v_fma_mix_f32"] =
        by_lane<f32>([](const Lane& lane) { return lane.narrow<f32>(mixed_fma(lane)); });
    opcodes["v_fma_mixlo_f16"] = mixed_fma_to_half<0>();
    opcodes["v_fma_mixhi_f16"] = mixed_fma_to_half<16>();
    add_dot_products(opcodes);
}

} // namespace mi210::shader
