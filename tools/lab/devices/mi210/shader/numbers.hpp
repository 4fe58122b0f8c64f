// SPDX-License-Identifier: MIT
// The GPU's types, and the arithmetic that several families of instructions share.
#pragma once

#include "mi210/bits.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace mi210::shader {

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <typename T>
concept Real = std::is_floating_point_v<T> || std::is_same_v<T, f16>;

template <typename T>
inline constexpr unsigned width_of = 8 * sizeof(T);

/// The unsigned type of the same size.
template <typename T>
using Bits = std::conditional_t<
    sizeof(T) == 8, u64,
    std::conditional_t<sizeof(T) == 4, u32, std::conditional_t<sizeof(T) == 2, u16, u8>>>;

template <typename T>
constexpr Bits<T> bits_of(T value) {
    return std::bit_cast<Bits<T>>(value);
}

/// Takes the low bits as a value of the type.
template <typename T>
constexpr T from_bits(u64 bits) {
    return std::bit_cast<T>(Bits<T>(bits));
}

/// Returns a field of `value`, which is sign-extended if the type is signed.
template <typename T>
constexpr T extract(T value, unsigned first, unsigned width) {
    const unsigned spare = width_of<T> - std::min(width, width_of<T>);
    return width == 0 ? 0 : T(Bits<T>(value >> first) << spare) >> spare;
}

/// Converts to an integer type, to the nearest value that it has. A NaN becomes 0.
template <typename To, typename From>
constexpr To saturate(From value) {
    using Limits = std::numeric_limits<To>;
    if (value >= From(Limits::max()))
        return Limits::max();
    return value > From(Limits::min())    ? To(value)
           : value <= From(Limits::min()) ? Limits::min()
                                          : 0;
}

template <typename T>
constexpr T reverse_bits(T value) {
    T reversed = 0;
    for (unsigned index = 0; index < width_of<T>; ++index)
        reversed = reversed << 1U | (value >> index & 1U);
    return reversed;
}

// These three return all ones if there is no such bit.
template <typename T>
constexpr u32 lowest_one(T value) {
    return value == 0 ? ~0U : u32(std::countr_zero(value));
}
template <typename T>
constexpr u32 highest_one(T value) {
    return value == 0 ? ~0U : u32(std::countl_zero(value));
}
template <typename T>
constexpr u32 highest_unlike_sign(T value) {
    return highest_one(bits_of(value < 0 ? ~value : value));
}

template <Real T>
inline constexpr unsigned fraction_width = sizeof(T) == 8   ? 52
                                           : sizeof(T) == 4 ? 23
                                                            : 10;

template <typename T>
constexpr bool is_nan(T value) {
    return value != value; // NOLINT(misc-redundant-expression): std::isnan does not take f16
}

/// Chooses between two values of which neither is the smaller. A number beats a NaN.
template <typename T>
constexpr T break_tie(T a, T b, u64 if_equal) {
    if constexpr (Real<T>) {
        if (is_nan(a) && is_nan(b))
            return from_bits<T>(bits_of(a) | u64{1} << (fraction_width<T> - 1));
    }
    return is_nan(a) ? b : is_nan(b) ? a : from_bits<T>(if_equal);
}

// In these, -0 is less than +0.
template <typename T>
constexpr T smaller(T a, T b) {
    return a < b ? a : b < a ? b : break_tie(a, b, bits_of(a) | bits_of(b));
}
template <typename T>
constexpr T larger(T a, T b) {
    return a > b ? a : b > a ? b : break_tie(a, b, bits_of(a) & bits_of(b));
}
template <typename T>
constexpr T median(T a, T b, T c) {
    if (is_nan(a) || is_nan(b) || is_nan(c))
        return smaller(smaller(a, b), c);
    return larger(smaller(a, b), smaller(larger(a, b), c));
}

/// The `clamp` modifier of a real result.
template <Real T>
constexpr T clamp_to_unit(T value) {
    return value > T(1) ? T(1) : value > T(0) ? value : T(0);
}

/// The type in which to compute a function of T. The C library has none for f16.
template <Real T>
using Wide = std::conditional_t<std::is_same_v<T, f16>, f64, T>;

} // namespace mi210::shader
