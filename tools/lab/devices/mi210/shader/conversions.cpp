// SPDX-License-Identifier: MIT
// The vector ALU's conversions between types.
#include "mi210/shader/per_lane.hpp"

#include <cmath>

namespace mi210::shader {

namespace {

template <typename To, typename... From>
void add_casts(Opcodes& opcodes) {
    const auto add = [&]<typename Source>(Source /*type*/) {
        opcodes["v_cvt_" + suffix_of<To>() + "_" + suffix_of<Source>()] = per_lane([](Source a) {
            if constexpr (Real<To>)
                return To(a);
            else
                return saturate<To>(f64(a));
        });
    };
    (add(From()), ...);
}

template <unsigned Byte>
Execute byte_to_real() {
    return per_lane([](u32 a) { return f32(field(a, 8 * Byte, 8)); });
}

template <typename T>
u32 pack(T low, T high) {
    return u32{bits_of(low)} | u32{bits_of(high)} << width_of<T>;
}

f16 toward_zero(f32 value) {
    const auto nearest = f16(value);
    return from_bits<f16>(bits_of(nearest) - (std::abs(f32(nearest)) > std::abs(value) ? 1 : 0));
}

/// Maps 1 to the type's largest value.
template <typename T>
T normalise(f64 value) {
    return saturate<T>(std::nearbyint(std::max(value, -1.0) * std::numeric_limits<T>::max()));
}

template <typename T>
void add_normalised(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    opcodes["v_cvt_norm_" + type + "_f16"] = per_lane([](f16 a) { return normalise<T>(a); });
    opcodes["v_cvt_pknorm_" + type + "_f16"] =
        per_lane([](f16 a, f16 b) { return pack(normalise<T>(a), normalise<T>(b)); });
    opcodes["v_cvt_pknorm_" + type + "_f32"] =
        per_lane([](f32 a, f32 b) { return pack(normalise<T>(a), normalise<T>(b)); });
}

} // namespace

void add_conversions(Opcodes& opcodes) {
    add_casts<f16, u16, i16, f32>(opcodes);
    add_casts<f32, u32, i32, f16, f64>(opcodes);
    add_casts<f64, u32, i32, f32>(opcodes);
    add_casts<u16, f16>(opcodes);
    add_casts<i16, f16>(opcodes);
    add_casts<u32, f32, f64>(opcodes);
    add_casts<i32, f32, f64>(opcodes);
    opcodes["v_cvt_f32_ubyte0"] = byte_to_real<0>();
    opcodes["v_cvt_f32_ubyte1"] = byte_to_real<1>();
    opcodes["v_cvt_f32_ubyte2"] = byte_to_real<2>();
    opcodes["v_cvt_f32_ubyte3"] = byte_to_real<3>();
    opcodes["v_cvt_off_f32_i4"] = per_lane([](i32 a) { return f32(extract(a, 0, 4)) / 16; });
    opcodes["v_cvt_flr_i32_f32"] =
        per_lane([](f32 a) { return saturate<i32>(std::floor(f64(a))); });
    opcodes["v_cvt_rpi_i32_f32"] =
        per_lane([](f32 a) { return saturate<i32>(std::floor(f64(a) + 0.5)); });

    add_normalised<u16>(opcodes);
    add_normalised<i16>(opcodes);
    opcodes["v_pack_b32_f16"] = per_lane([](f16 a, f16 b) { return pack(a, b); });
    opcodes["v_cvt_pkrtz_f16_f32"] =
        per_lane([](f32 a, f32 b) { return pack(toward_zero(a), toward_zero(b)); });
    opcodes["v_cvt_pk_u16_u32"] =
        per_lane([](u32 a, u32 b) { return pack(saturate<u16>(a), saturate<u16>(b)); });
    opcodes["v_cvt_pk_i16_i32"] =
        per_lane([](i32 a, i32 b) { return pack(saturate<i16>(a), saturate<i16>(b)); });
    opcodes["v_sat_pk_u8_i16"] =
        per_lane([](i32 a) { return pack(saturate<u8>(i16(a)), saturate<u8>(a >> 16)); });
    opcodes["v_cvt_pk_u8_f32"] = opcodes["v_cvt_pkaccum_u8_f32"] =
        per_lane([](f32 a, u32 byte, u32 old) {
            const u32 at = byte % 4 * 8;
            return (old & ~(0xFFU << at)) | u32{saturate<u8>(std::nearbyint(a))} << at;
        });
}

} // namespace mi210::shader
