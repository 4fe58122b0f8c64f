// SPDX-License-Identifier: MIT
// The scalar ALU.
#include "mi210/shader/per_lane.hpp"

namespace mi210::shader {

namespace {

/// Reads a source. A bool is SCC, and a source that the text does not have is the destination.
template <typename T>
T source(const Wave& wave, const Instruction& instruction, unsigned index) {
    if constexpr (std::is_same_v<T, bool>)
        return wave.scc();
    else
        return read<T>(wave, instruction[index < instruction.operand_count ? index : 0]);
}

template <typename T>
void write(Wave& wave, const Operand& to, T value) {
    if constexpr (sizeof(T) == 8)
        wave.set_pair(to.reg, bits_of(value));
    else
        wave.scalars[to.reg] = bits_of(value);
}

template <typename T>
void write(Wave& wave, const Operand& to, Flagged<T> result) {
    write(wave, to, result.value);
    wave.set_scc(result.flag);
}

template <typename Lambda, typename Result, typename... Sources, std::size_t... Index>
void execute(Wave& wave, const Instruction& instruction, Result (Lambda::*)(Sources...) const,
             std::index_sequence<Index...>) {
    write(wave, instruction[0], Lambda()(source<Sources>(wave, instruction, Index + 1)...));
}

/// Makes an instruction of a lambda. Only a Flagged result changes SCC.
template <typename Lambda>
Execute scalar(Lambda /*lambda*/) {
    return [](Wave& wave, const Instruction& instruction) {
        execute(wave, instruction, &Lambda::operator(), detail::indices(&Lambda::operator()));
    };
}

/// Sets SCC if the value is not 0.
template <typename T>
Flagged<T> tested(T value) {
    return {value, value != 0};
}

/// Sets SCC if the type cannot hold the value.
template <typename T>
Flagged<T> wrapped(i64 exact) {
    return {T(exact), T(exact) != exact};
}

/// Adds a logical operation in its three forms.
template <typename Logic>
void add_logic(Opcodes& opcodes, const std::string& name, Logic /*logic*/) {
    opcodes[name + "_b32"] = scalar([](u32 a, u32 b) { return tested(u32(Logic()(a, b))); });
    opcodes[name + "_b64"] = scalar([](u64 a, u64 b) { return tested(Logic()(a, b)); });
    opcodes[name + "_saveexec_b64"] = +[](Wave& wave, const Instruction& instruction) {
        const u64 mask = Logic()(read<u64>(wave, instruction[1]), wave.exec());
        wave.set_pair(instruction[0].reg, wave.exec());
        write(wave, {.reg = sgpr::exec}, tested(mask));
    };
    opcodes[name + "_wrexec_b64"] = +[](Wave& wave, const Instruction& instruction) {
        const u64 mask = Logic()(read<u64>(wave, instruction[1]), wave.exec());
        wave.set_pair(instruction[0].reg, mask);
        write(wave, {.reg = sgpr::exec}, tested(mask));
    };
}

template <typename T>
T whole_quads(T mask) {
    for (unsigned first = 0; first < width_of<T>; first += 4)
        mask |= field(mask, first, 4) != 0 ? T{15} << first : 0;
    return mask;
}

template <typename T>
void add_bits(Opcodes& opcodes) {
    using Signed = std::make_signed_t<T>;
    static constexpr u32 top = width_of<T> - 1;
    const auto add = [&](const std::string& name, Execute execute) {
        opcodes[name + std::to_string(width_of<T>)] = execute;
    };
    add("s_mov_b", scalar([](T a) { return a; }));
    add("s_cmov_b", scalar([](T a, T old, bool scc) { return scc ? a : old; }));
    add("s_cselect_b", scalar([](T a, T b, bool scc) { return scc ? a : b; }));
    add("s_not_b", scalar([](T a) { return tested(~a); }));
    add("s_wqm_b", scalar([](T a) { return tested(whole_quads(a)); }));
    add("s_brev_b", scalar([](T a) { return reverse_bits(a); }));
    add("s_lshl_b", scalar([](T a, u32 n) { return tested(a << (n & top)); }));
    add("s_lshr_b", scalar([](T a, u32 n) { return tested(a >> (n & top)); }));
    add("s_ashr_i", scalar([](Signed a, u32 n) { return tested(a >> (n & top)); }));
    add("s_bfm_b", scalar([](u32 n, u32 at) { return ((T{1} << (n & top)) - 1) << (at & top); }));
    add("s_bfe_u", scalar([](T a, u32 b) { return tested(extract(a, b & top, field(b, 16, 7))); }));
    add("s_bfe_i",
        scalar([](Signed a, u32 b) { return tested(extract(a, b & top, field(b, 16, 7))); }));
    add("s_bcnt0_i32_b", scalar([](T a) { return tested(std::popcount(~a)); }));
    add("s_bcnt1_i32_b", scalar([](T a) { return tested(std::popcount(a)); }));
    add("s_ff0_i32_b", scalar([](T a) { return lowest_one(~a); }));
    add("s_ff1_i32_b", scalar([](T a) { return lowest_one(a); }));
    add("s_flbit_i32_b", scalar([](T a) { return highest_one(a); }));
    add("s_bitset0_b", scalar([](u32 n, T old) { return old & ~(T{1} << (n & top)); }));
    add("s_bitset1_b", scalar([](u32 n, T old) { return old | T{1} << (n & top); }));
    // These two add M0 to the number of a register.
    add("s_movrels_b", [](Wave& w, const Instruction& i) {
        write(w, i[0], T(w.pair((i[1].reg + w.scalars[sgpr::m0]) % sgpr::flat_scratch)));
    });
    add("s_movreld_b", [](Wave& w, const Instruction& i) {
        write(w, {.reg = (i[0].reg + w.scalars[sgpr::m0]) % sgpr::flat_scratch}, read<T>(w, i[1]));
    });
}

template <typename T>
void add_arithmetic(Opcodes& opcodes) {
    const std::string type = suffix_of<T>();
    opcodes["s_add_" + type] = scalar([](T a, T b) { return wrapped<T>(i64{a} + b); });
    opcodes["s_sub_" + type] = scalar([](T a, T b) { return wrapped<T>(i64{a} - b); });
    opcodes["s_min_" + type] = scalar([](T a, T b) { return Flagged<T>{std::min(a, b), a < b}; });
    opcodes["s_max_" + type] = scalar([](T a, T b) { return Flagged<T>{std::max(a, b), a > b}; });
    opcodes["s_mul_hi_" + type] = scalar([](T a, T b) { return u32(u64(a) * u64(b) >> 32U); });
}

template <unsigned Shift>
Execute shift_and_add() {
    return scalar([](u32 a, u32 b) { return wrapped<u32>((i64{a} << Shift) + b); });
}

u32 magnitude(u32 value) { return i32(value) < 0 ? -value : value; }

u64 double_each_bit(u32 value) {
    u64 doubled = 0;
    for_each_lane(value, [&](unsigned index) { doubled |= u64{3} << 2 * index; });
    return doubled;
}

} // namespace

void add_scalar(Opcodes& opcodes) {
    add_logic(opcodes, "s_and", [](u64 a, u64 b) { return a & b; });
    add_logic(opcodes, "s_or", [](u64 a, u64 b) { return a | b; });
    add_logic(opcodes, "s_xor", [](u64 a, u64 b) { return a ^ b; });
    add_logic(opcodes, "s_nand", [](u64 a, u64 b) { return ~(a & b); });
    add_logic(opcodes, "s_nor", [](u64 a, u64 b) { return ~(a | b); });
    add_logic(opcodes, "s_xnor", [](u64 a, u64 b) { return ~(a ^ b); });
    add_logic(opcodes, "s_andn1", [](u64 a, u64 b) { return ~a & b; });
    add_logic(opcodes, "s_andn2", [](u64 a, u64 b) { return a & ~b; });
    add_logic(opcodes, "s_orn1", [](u64 a, u64 b) { return ~a | b; });
    add_logic(opcodes, "s_orn2", [](u64 a, u64 b) { return a | ~b; });
    add_bits<u32>(opcodes);
    add_bits<u64>(opcodes);
    opcodes["s_flbit_i32"] = scalar([](i32 a) { return highest_unlike_sign(a); });
    opcodes["s_flbit_i32_i64"] = scalar([](i64 a) { return highest_unlike_sign(a); });
    opcodes["s_bitreplicate_b64_b32"] = scalar([](u32 a) { return double_each_bit(a); });
    opcodes["s_pack_ll_b32_b16"] = scalar([](u16 a, u16 b) { return a | u32{b} << 16U; });
    opcodes["s_pack_lh_b32_b16"] = scalar([](u16 a, u32 b) { return a | (b & 0xFFFF'0000); });
    opcodes["s_pack_hh_b32_b16"] =
        scalar([](u32 a, u32 b) { return a >> 16U | (b & 0xFFFF'0000); });

    add_arithmetic<u32>(opcodes);
    add_arithmetic<i32>(opcodes);
    opcodes["s_addc_u32"] =
        scalar([](u32 a, u32 b, bool c) { return wrapped<u32>(i64{a} + b + c); });
    opcodes["s_subb_u32"] =
        scalar([](u32 a, u32 b, bool c) { return wrapped<u32>(i64{a} - b - c); });
    opcodes["s_mul_i32"] = scalar([](u32 a, u32 b) { return a * b; });
    opcodes["s_abs_i32"] = scalar([](u32 a) { return tested(magnitude(a)); });
    opcodes["s_absdiff_i32"] = scalar([](u32 a, u32 b) { return tested(magnitude(a - b)); });
    opcodes["s_lshl1_add_u32"] = shift_and_add<1>();
    opcodes["s_lshl2_add_u32"] = shift_and_add<2>();
    opcodes["s_lshl3_add_u32"] = shift_and_add<3>();
    opcodes["s_lshl4_add_u32"] = shift_and_add<4>();
    opcodes["s_sext_i32_i8"] = scalar([](i32 a) { return extract(a, 0, 8); });
    opcodes["s_sext_i32_i16"] = opcodes["s_movk_i32"] = scalar([](i16 a) { return i32{a}; });
    opcodes["s_cmovk_i32"] = scalar([](i16 a, i32 old, bool scc) { return scc ? i32{a} : old; });
    opcodes["s_addk_i32"] = scalar([](i16 a, i32 old) { return wrapped<i32>(i64{a} + old); });
    opcodes["s_mulk_i32"] = scalar([](i16 a, u32 old) { return u32(a) * old; });
}

} // namespace mi210::shader
