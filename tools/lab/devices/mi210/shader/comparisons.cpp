// SPDX-License-Identifier: MIT
// Comparisons, which set SCC or a mask of lanes.
#include "mi210/shader/per_lane.hpp"

namespace mi210::shader {

namespace {

enum Outcome : u32 { less = 1, equal = 2, greater = 4, unordered = 8 };

/// A name's index is the set of outcomes for which the comparison holds.
constexpr std::array real_conditions = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                        "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
constexpr std::array integer_conditions = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};

template <typename T>
u32 outcome_of(T a, T b) {
    const u32 ordered = (a < b ? less : 0U) | (a == b ? equal : 0U) | (a > b ? greater : 0U);
    return Real<T> && ordered == 0 ? unordered : ordered;
}

/// Returns the bit that v_cmp_class has for the value's class.
template <Real T>
u32 class_of(T value) {
    constexpr unsigned exponent_width = width_of<T> - 1 - fraction_width<T>;
    const u64 bits = bits_of(value);
    if (is_nan(value))
        return bit(bits, fraction_width<T> - 1) ? 2 : 1;
    const u32 exponent = field(bits, fraction_width<T>, exponent_width);
    // Zero, denormal, normal and infinite count outwards from the middle, which is between the
    // zeros.
    const u32 size = exponent == (1U << exponent_width) - 1 ? 3
                     : exponent != 0                        ? 2
                     : Bits<T>(bits << 1U) != 0             ? 1
                                                            : 0;
    return 1U << (bit(bits, width_of<T> - 1) ? 5 - size : 6 + size);
}

/// Sets the bit of each lane for which `Test` returns one of the `wanted` bits.
template <typename A, typename B, u32 (*Test)(A, B)>
void test_lanes(Wave& wave, const Instruction& instruction, u32 wanted) {
    static constexpr std::array types = {type_of<A>, type_of<B>};
    const Lanes lanes(wave, instruction, 1, types);
    Row flags;
    const auto compute = [&] {
        lanes.for_rows([&](unsigned lane) {
            flags[lane] = Test(lanes.get<A>(0, lane), lanes.get<B>(1, lane)) & wanted;
        });
    };
    if constexpr (Real<A>) {
        const RealMode mode(wave, type_of<A>);
        compute();
    } else {
        compute();
    }
    lanes.write_mask(0, flags);
}

using TestLanes = void (*)(Wave&, const Instruction&, u32);

void add_both_forms(Opcodes& opcodes, const std::string& name, TestLanes test, u32 wanted) {
    opcodes["v_cmp_" + name] = [=](Wave& w, const Instruction& i) { test(w, i, wanted); };
    opcodes["v_cmpx_" + name] = [=](Wave& w, const Instruction& i) {
        test(w, i, wanted);
        w.set_pair(sgpr::exec, w.pair(i[0].reg));
    };
}

template <Real T>
u32 classes_held(T value, u32 classes) {
    return class_of(value) & classes;
}

template <typename T>
void add_vector(Opcodes& opcodes) {
    const std::string type = "_" + suffix_of<T>();
    u32 wanted = 0;
    for (const char* condition : Real<T> ? std::span<const char* const>(real_conditions)
                                         : std::span<const char* const>(integer_conditions))
        add_both_forms(opcodes, condition + type, test_lanes<T, T, outcome_of<T>>, wanted++);
    if constexpr (Real<T>)
        add_both_forms(opcodes, "class" + type, test_lanes<T, u32, classes_held<T>>, ~0U);
}

/// `Short` is the type of the constant in s_cmpk.
template <typename T, typename Short>
void add_scalar_forms(Opcodes& opcodes) {
    for (u32 wanted = less; wanted <= (greater | equal); ++wanted) {
        const std::string name = std::string(real_conditions.at(wanted)) + "_" + suffix_of<T>();
        opcodes["s_cmp_" + name] = [wanted](Wave& w, const Instruction& i) {
            w.set_scc((outcome_of(read<T>(w, i[0]), read<T>(w, i[1])) & wanted) != 0);
        };
        opcodes["s_cmpk_" + name] = [wanted](Wave& w, const Instruction& i) {
            w.set_scc((outcome_of(read<T>(w, i[0]), T{Short(i.immediate())}) & wanted) != 0);
        };
    }
}

template <typename T, bool Set>
void test_bit(Wave& w, const Instruction& i) {
    w.set_scc(bit(read<T>(w, i[0]), read<u32>(w, i[1]) % width_of<T>) == Set);
}

} // namespace

void add_comparisons(Opcodes& opcodes) {
    [&]<typename... T>(T...) { (add_vector<T>(opcodes), ...); }(u16(), i16(), f16(), u32(), i32(),
                                                                f32(), u64(), i64(), f64());
    add_scalar_forms<u32, u16>(opcodes);
    add_scalar_forms<i32, i16>(opcodes);
    add_scalar_forms<u64, u16>(opcodes);
    opcodes["s_bitcmp0_b32"] = test_bit<u32, false>;
    opcodes["s_bitcmp1_b32"] = test_bit<u32, true>;
    opcodes["s_bitcmp0_b64"] = test_bit<u64, false>;
    opcodes["s_bitcmp1_b64"] = test_bit<u64, true>;
}

} // namespace mi210::shader
