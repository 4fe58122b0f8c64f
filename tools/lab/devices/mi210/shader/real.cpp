// SPDX-License-Identifier: MIT
// The vector ALU's floating-point instructions. Where the GPU approximates a function, the model
// takes the C library's result, which is at least as close.
#include "mi210/shader/per_lane.hpp"

#include <cmath>
#include <numbers>

namespace mi210::shader {

namespace {

template <Real T>
void add_arithmetic(Opcodes& opcodes, const std::string& type) {
    opcodes["v_add_" + type] = per_lane([](T a, T b) { return T(a + b); });
    opcodes["v_mul_" + type] = per_lane([](T a, T b) { return T(a * b); });
    opcodes["v_min_" + type] = per_lane([](T a, T b) { return smaller(a, b); });
    opcodes["v_max_" + type] = per_lane([](T a, T b) { return larger(a, b); });
    const auto fused = [](T a, T b, T c) {
        return T(std::fma(Wide<T>(a), Wide<T>(b), Wide<T>(c)));
    };
    opcodes["v_fma_" + type] = opcodes["v_fmac_" + type] = per_lane_in_place<T>(fused);
    opcodes["v_fma_legacy_" + type] = per_lane(fused);

    // A compiler divides in about ten steps, of which the last has the original operands. The model
    // divides there, so the steps that scale need not.
    opcodes["v_div_scale_" + type] = per_lane([](T a, T, T) { return Flagged<T>{a, false}; });
    opcodes["v_div_fmas_" + type] = per_lane(fused);
    const auto divide = [](T, T below, T above) { return T(Wide<T>(above) / Wide<T>(below)); };
    opcodes["v_div_fixup_" + type] = per_lane_in_place<T>(divide);
    opcodes["v_div_fixup_legacy_" + type] = per_lane(divide);
}

template <Real T>
T fraction_of(T value) {
    const auto below_one = from_bits<T>(bits_of(T(1)) - 1);
    return std::min(T(Wide<T>(value) - std::floor(Wide<T>(value))), below_one);
}

/// Adding and subtracting a half would follow the rounding mode, which this must not.
template <Real T>
T round_to_even(T value) {
    const Wide<T> wide = value;
    const bool tie = std::abs(wide - std::trunc(wide)) == 0.5;
    return T(tie ? 2 * std::round(wide / 2) : std::round(wide));
}

template <Real T>
void add_parts(Opcodes& opcodes, const std::string& type) {
    using W = Wide<T>;
    using Power = std::conditional_t<sizeof(T) == 2, i16, i32>;
    opcodes["v_floor_" + type] = per_lane([](T a) { return T(std::floor(W(a))); });
    opcodes["v_ceil_" + type] = per_lane([](T a) { return T(std::ceil(W(a))); });
    opcodes["v_trunc_" + type] = per_lane([](T a) { return T(std::trunc(W(a))); });
    opcodes["v_rndne_" + type] = per_lane([](T a) { return round_to_even(a); });
    opcodes["v_fract_" + type] = per_lane([](T a) { return fraction_of(a); });
    opcodes["v_ldexp_" + type] = per_lane([](T a, Power n) { return T(std::ldexp(W(a), n)); });
    opcodes["v_frexp_mant_" + type] = per_lane([](T a) {
        int power = 0;
        return T(std::frexp(W(a), &power));
    });
    opcodes["v_frexp_exp_" + suffix_of<Power>() + "_" + type] = per_lane([](T a) {
        int power = 0;
        std::frexp(W(a), &power);
        return Power(std::isfinite(W(a)) ? power : 0);
    });
}

template <Real T>
void add_common(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    add_arithmetic<T>(opcodes, type);
    add_parts<T>(opcodes, type);
    opcodes["v_rcp_" + type] = per_lane([](T a) { return T(1 / Wide<T>(a)); });
    opcodes["v_sqrt_" + type] = per_lane([](T a) { return T(std::sqrt(Wide<T>(a))); });
    opcodes["v_rsq_" + type] = per_lane([](T a) { return T(1 / std::sqrt(f64(a))); });
}

/// The GPU takes an angle in whole turns.
f64 sine_of_turns(f64 turns) {
    const f64 part = std::remainder(turns, 1);
    const f64 folded = std::abs(part) > 0.25 ? std::copysign(0.5, part) - part : part;
    return std::sin(2 * std::numbers::pi * folded);
}

/// Adds the instructions that f64 does not have.
template <Real T>
void add_short(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    opcodes["v_sub_" + type] = per_lane([](T a, T b) { return T(a - b); });
    opcodes["v_subrev_" + type] = per_lane([](T a, T b) { return T(b - a); });
    const auto unfused = [](T a, T b, T c) { return T(T(Wide<T>(a) * Wide<T>(b)) + c); };
    opcodes["v_mad_" + type] = per_lane_in_place<T>(unfused);
    for (const char* name : {"v_mac_", "v_madak_", "v_madmk_", "v_mad_legacy_"})
        opcodes[name + type] = per_lane(unfused);
    opcodes["v_min3_" + type] =
        per_lane_in_place<T>([](T a, T b, T c) { return smaller(smaller(a, b), c); });
    opcodes["v_max3_" + type] =
        per_lane_in_place<T>([](T a, T b, T c) { return larger(larger(a, b), c); });
    opcodes["v_med3_" + type] = per_lane_in_place<T>([](T a, T b, T c) { return median(a, b, c); });
    opcodes["v_exp_" + type] = per_lane([](T a) { return T(std::exp2(Wide<T>(a))); });
    opcodes["v_log_" + type] = per_lane([](T a) { return T(std::log2(Wide<T>(a))); });
    opcodes["v_sin_" + type] = per_lane([](T a) { return T(sine_of_turns(a)); });
    opcodes["v_cos_" + type] =
        per_lane([](T a) { return T(sine_of_turns(std::remainder(f64(a), 1) + 0.25)); });
}

/// In the legacy instructions, 0 times anything is 0.
f32 legacy_product(f32 a, f32 b) { return a == 0 || b == 0 ? 0 : a * b; }

/// Returns 53 bits of 2/pi, chosen by the argument's exponent, for reducing the argument of a sine.
f64 part_of_two_over_pi(f64 argument, u32 segment) {
    static constexpr std::array<u64, 19> fraction = {
        0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
        0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
        0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
        0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
        0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
    constexpr u32 digits = 53;
    const u32 exponent = field(bits_of(argument), fraction_width<f64>, 11);
    const u32 first = segment % 32 * digits + (exponent > 1077 ? exponent - 1077 : 0);
    const auto word = [&](u32 index) { return index < fraction.size() ? fraction[index] : 0; };
    const u64 window =
        word(first / 64) << first % 64 | word(first / 64 + 1) >> 1U >> (63 - first % 64);
    return std::ldexp(f64(window >> (64 - digits)),
                      (exponent >= 1968 ? 128 : 0) - int(first + digits));
}

} // namespace

void add_real(Opcodes& opcodes) {
    add_common<f16>(opcodes);
    add_common<f32>(opcodes);
    add_common<f64>(opcodes);
    add_short<f16>(opcodes);
    add_short<f32>(opcodes);
    opcodes["v_rcp_iflag_f32"] = opcodes["v_rcp_f32"];
    opcodes["v_exp_legacy_f32"] = opcodes["v_exp_f32"];
    opcodes["v_log_legacy_f32"] = opcodes["v_log_f32"];
    opcodes["v_mul_legacy_f32"] = per_lane([](f32 a, f32 b) { return legacy_product(a, b); });
    opcodes["v_mad_legacy_f32"] =
        per_lane([](f32 a, f32 b, f32 c) { return legacy_product(a, b) + c; });
    opcodes["v_trig_preop_f64"] = per_lane([](f64 a, u32 n) { return part_of_two_over_pi(a, n); });
}

} // namespace mi210::shader
