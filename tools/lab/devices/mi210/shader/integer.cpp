// SPDX-License-Identifier: MIT
// The vector ALU's instructions on integers and bits.
#include "mi210/shader/per_lane.hpp"

namespace mi210::shader {

namespace {

template <typename T>
void add_ordering(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    opcodes["v_min_" + type] = per_lane([](T a, T b) { return std::min(a, b); });
    opcodes["v_max_" + type] = per_lane([](T a, T b) { return std::max(a, b); });
    opcodes["v_min3_" + type] =
        per_lane_in_place<T>([](T a, T b, T c) { return std::min(std::min(a, b), c); });
    opcodes["v_max3_" + type] =
        per_lane_in_place<T>([](T a, T b, T c) { return std::max(std::max(a, b), c); });
    opcodes["v_med3_" + type] = per_lane_in_place<T>([](T a, T b, T c) { return median(a, b, c); });
}

template <typename T>
void add_sums(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    constexpr bool in_place = std::is_same_v<T, i16>;
    opcodes["v_add_" + type] = per_lane<in_place>([](T a, T b) { return Exact<T>{i64{a} + b}; });
    opcodes["v_sub_" + type] = per_lane<in_place>([](T a, T b) { return Exact<T>{i64{a} - b}; });
    if constexpr (std::is_unsigned_v<T>)
        opcodes["v_subrev_" + type] = per_lane([](T a, T b) { return Exact<T>{i64{b} - a}; });
}

Flagged<Exact<u32>> carried(i64 exact) { return {{exact}, u64(exact) >> 32U != 0}; }

void add_carries(Opcodes& opcodes) {
    opcodes["v_add_co_u32"] = per_lane([](u32 a, u32 b) { return carried(i64{a} + b); });
    opcodes["v_sub_co_u32"] = per_lane([](u32 a, u32 b) { return carried(i64{a} - b); });
    opcodes["v_subrev_co_u32"] = per_lane([](u32 a, u32 b) { return carried(i64{b} - a); });
    opcodes["v_addc_co_u32"] =
        per_lane([](u32 a, u32 b, bool c) { return carried(i64{a} + b + c); });
    opcodes["v_subb_co_u32"] =
        per_lane([](u32 a, u32 b, bool c) { return carried(i64{a} - b - c); });
    opcodes["v_subbrev_co_u32"] =
        per_lane([](u32 a, u32 b, bool c) { return carried(i64{b} - a - c); });
}

/// `T` is u32 or i32, and the other types have the same sign.
template <typename T, typename Short, typename Long>
void add_products(Opcodes& opcodes) {
    static constexpr auto product24 = [](T a, T b) {
        return i64{extract(a, 0, 24)} * extract(b, 0, 24);
    };
    const std::string type = suffix_of<T>();
    const std::string of_24 = type + "_" + type[0] + "24";
    opcodes["v_mul_hi_" + type] = per_lane([](T a, T b) { return T(Long{a} * b >> 32); });
    opcodes["v_mul_" + of_24] = per_lane([](T a, T b) { return Exact<T>{product24(a, b)}; });
    opcodes["v_mul_hi_" + of_24] = per_lane([](T a, T b) { return T(product24(a, b) >> 32); });
    opcodes["v_mad_" + of_24] =
        per_lane([](T a, T b, T c) { return Exact<T>{product24(a, b) + c}; });

    const auto short_mad = [](Short a, Short b, Short c) { return Exact<Short>{i64{a} * b + c}; };
    opcodes["v_mad_legacy_" + suffix_of<Short>()] = per_lane(short_mad);
    opcodes["v_mad_" + suffix_of<Short>()] = per_lane_in_place<Short>(short_mad);
    opcodes["v_mad_" + type + "_" + suffix_of<Short>()] =
        per_lane([](Short a, Short b, T c) { return Exact<T>{i64{a} * b + c}; });
    opcodes["v_mad_" + suffix_of<Long>() + "_" + type] = per_lane([](T a, T b, Long c) {
        const bool overflow = __builtin_add_overflow(Long{a} * b, c, &c);
        return Flagged<Long>{c, overflow};
    });
}

template <typename T>
void add_shifts(Opcodes& opcodes) {
    using Signed = std::make_signed_t<T>;
    using Count = std::conditional_t<sizeof(T) == 2, u16, u32>;
    static constexpr u32 top = width_of<T> - 1;
    const std::string width = std::to_string(width_of<T>);
    opcodes["v_lshlrev_b" + width] = per_lane([](Count n, T a) { return T(a << (n & top)); });
    opcodes["v_lshrrev_b" + width] = per_lane([](Count n, T a) { return T(a >> (n & top)); });
    opcodes["v_ashrrev_i" + width] = per_lane([](Count n, Signed a) { return T(a >> (n & top)); });
}

u32 permute_bytes(u32 high, u32 low, u32 selectors) {
    const u64 bytes = join(low, high);
    u32 result = 0;
    for (unsigned at = 0; at < 32; at += 8) {
        // 0 to 7 take a byte, 8 to 11 the sign of a half, 12 gives zeros, and the rest ones.
        const u32 which = field(selectors, at, 8);
        const bool ones = which >= 8 && (which < 12 ? bit(bytes, 16 * which - 113) : which != 12);
        result |= (which < 8 ? field(bytes, 8 * which, 8) : ones ? 0xFFU : 0U) << at;
    }
    return result;
}

void add_bitwise(Opcodes& opcodes) {
    for (const char* name :
         {"v_mov_b32", "v_accvgpr_mov_b32", "v_accvgpr_read_b32", "v_accvgpr_write_b32"})
        opcodes[name] = per_lane([](u32 a) { return a; });
    opcodes["v_cndmask_b32"] = per_lane([](u32 a, u32 b, bool second) { return second ? b : a; });
    opcodes["v_not_b32"] = per_lane([](u32 a) { return ~a; });
    opcodes["v_and_b32"] = per_lane([](u32 a, u32 b) { return a & b; });
    opcodes["v_or_b32"] = per_lane([](u32 a, u32 b) { return a | b; });
    opcodes["v_xor_b32"] = per_lane([](u32 a, u32 b) { return a ^ b; });
    opcodes["v_xnor_b32"] = per_lane([](u32 a, u32 b) { return ~(a ^ b); });
    opcodes["v_or3_b32"] = per_lane([](u32 a, u32 b, u32 c) { return a | b | c; });
    opcodes["v_and_or_b32"] = per_lane([](u32 a, u32 b, u32 c) { return (a & b) | c; });
    opcodes["v_lshl_or_b32"] = per_lane([](u32 a, u32 n, u32 c) { return a << n % 32 | c; });
    opcodes["v_bfi_b32"] =
        per_lane([](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); });
    opcodes["v_bfm_b32"] = per_lane([](u32 n, u32 at) { return ((1U << n % 32) - 1) << at % 32; });
    opcodes["v_bfe_u32"] =
        per_lane([](u32 a, u32 at, u32 n) { return extract(a, at % 32, n % 32); });
    opcodes["v_bfe_i32"] =
        per_lane([](i32 a, u32 at, u32 n) { return extract(a, at % 32, n % 32); });
    opcodes["v_alignbit_b32"] =
        per_lane([](u32 high, u32 low, u32 n) { return u32(join(low, high) >> n % 32); });
    opcodes["v_alignbyte_b32"] =
        per_lane([](u32 high, u32 low, u32 n) { return u32(join(low, high) >> n % 4 * 8); });
    opcodes["v_perm_b32"] = per_lane([](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
    opcodes["v_bfrev_b32"] = per_lane([](u32 a) { return reverse_bits(a); });
    opcodes["v_bcnt_u32_b32"] = per_lane([](u32 a, u32 b) { return u32(std::popcount(a)) + b; });
    opcodes["v_ffbl_b32"] = per_lane([](u32 a) { return lowest_one(a); });
    opcodes["v_ffbh_u32"] = per_lane([](u32 a) { return highest_one(a); });
    opcodes["v_ffbh_i32"] = per_lane([](i32 a) { return highest_unlike_sign(a); });
}

/// Adds up the distances between the parts of `a` and `b`. If `masked`, a 0 in `b` does not count.
i64 distance(u32 a, u32 b, unsigned width, bool masked = false) {
    i64 sum = 0;
    for (unsigned at = 0; at < 32; at += width) {
        if (!masked || field(b, at, width) != 0)
            sum += std::abs(i64{field(a, at, width)} - field(b, at, width));
    }
    return sum;
}

void add_pixels(Opcodes& opcodes) {
    using Sum = Exact<u32>;
    opcodes["v_sad_u8"] = per_lane([](u32 a, u32 b, u32 c) { return Sum{distance(a, b, 8) + c}; });
    opcodes["v_sad_u16"] =
        per_lane([](u32 a, u32 b, u32 c) { return Sum{distance(a, b, 16) + c}; });
    opcodes["v_sad_u32"] =
        per_lane([](u32 a, u32 b, u32 c) { return Sum{distance(a, b, 32) + c}; });
    opcodes["v_sad_hi_u8"] =
        per_lane([](u32 a, u32 b, u32 c) { return Sum{(distance(a, b, 8) << 16) + c}; });
    opcodes["v_msad_u8"] =
        per_lane([](u32 a, u32 b, u32 c) { return Sum{distance(a, b, 8, true) + c}; });
    opcodes["v_lerp_u8"] = per_lane([](u32 a, u32 b, u32 round_up) {
        u32 means = 0;
        for (unsigned at = 0; at < 32; at += 8)
            means |= (field(a, at, 8) + field(b, at, 8) + field(round_up, at, 1)) / 2 << at;
        return means;
    });
}

} // namespace

void add_integer(Opcodes& opcodes) {
    add_ordering<u16>(opcodes);
    add_ordering<i16>(opcodes);
    add_ordering<u32>(opcodes);
    add_ordering<i32>(opcodes);
    add_sums<u16>(opcodes);
    add_sums<i16>(opcodes);
    add_sums<u32>(opcodes);
    add_sums<i32>(opcodes);
    add_carries(opcodes);
    opcodes["v_add3_u32"] = per_lane([](u32 a, u32 b, u32 c) { return a + b + c; });
    opcodes["v_xad_u32"] = per_lane([](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
    opcodes["v_lshl_add_u32"] = per_lane([](u32 a, u32 n, u32 c) { return (a << n % 32) + c; });
    opcodes["v_add_lshl_u32"] = per_lane([](u32 a, u32 b, u32 n) { return (a + b) << n % 32; });
    opcodes["v_mul_lo_u16"] = per_lane([](u16 a, u16 b) { return u16(u32{a} * b); });
    opcodes["v_mul_lo_u32"] = per_lane([](u32 a, u32 b) { return a * b; });
    add_products<u32, u16, u64>(opcodes);
    add_products<i32, i16, i64>(opcodes);
    add_shifts<u16>(opcodes);
    add_shifts<u32>(opcodes);
    add_shifts<u64>(opcodes);
    add_bitwise(opcodes);
    add_pixels(opcodes);
}

} // namespace mi210::shader
