// SPDX-License-Identifier: MIT
// Makes a vector instruction of a lambda that computes one lane. The lambda's types say how the
// operands are read and written. It is called for inactive lanes too, so it must accept any input.
#pragma once

#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/operands.hpp"

#include <utility>

namespace mi210::shader {

/// An integer result before it wraps around or, with the `clamp` modifier, saturates.
template <typename T>
struct Exact {
    i64 value;
};

namespace detail {

template <typename Result>
struct Output {
    static constexpr unsigned operands = 1;
    static constexpr bool clamps = Real<Result>;
    static constexpr Type type = type_of<Result>;
    void set(unsigned lane, Result result, bool /*clamp*/) { values.set(lane, result); }
    Values values;
};

template <typename T>
struct Output<Exact<T>> : Output<T> {
    static constexpr bool clamps = true;
    void set(unsigned lane, Exact<T> result, bool clamp) {
        this->values.set(lane, clamp ? saturate<T>(result.value) : T(result.value));
    }
};

template <typename T>
struct Output<Flagged<T>> : Output<T> {
    static constexpr unsigned operands = 2;
    void set(unsigned lane, Flagged<T> result, bool clamp) {
        Output<T>::set(lane, result.value, clamp);
        flags[lane] = result.flag ? 1 : 0;
    }
    Row flags;
};

template <bool KeepsOtherHalf, typename Lambda, typename Result, typename... Sources,
          std::size_t... Index>
void execute(Wave& wave, const Instruction& instruction, Result (Lambda::*)(Sources...) const,
             std::index_sequence<Index...>) {
    using Out = Output<Result>;
    static constexpr std::array<Type, sizeof...(Sources)> types = {type_of<Sources>...};
    if (!Out::clamps && !types[0].is_real && instruction.clamp)
        throw std::runtime_error("the model does not clamp this result");
    const Lanes lanes(wave, instruction, Out::operands, types);
    Out out;
    const auto compute = [&](auto clamp) {
        lanes.for_rows([&](unsigned lane) {
            out.set(lane, Lambda()(lanes.get<Sources>(Index, lane)...), clamp);
        });
    };
    if constexpr (Out::type.is_real) {
        const RealMode mode(wave, Out::type);
        compute(std::false_type());
    } else if (Out::clamps && instruction.clamp) {
        compute(std::true_type());
    } else {
        compute(std::false_type());
    }
    lanes.write(out.values, Out::type, KeepsOtherHalf);
    if constexpr (Out::operands == 2)
        lanes.write_mask(1, out.flags);
}

template <typename Lambda, typename Result, typename... Sources>
constexpr auto indices(Result (Lambda::*)(Sources...) const) {
    return std::index_sequence_for<Sources...>();
}

} // namespace detail

/// The type is a plain pointer, so that all instructions share one instance of std::function.
using Execute = void (*)(Wave&, const Instruction&);

/// A result of 16 bits clears the upper half of its register, unless `KeepsOtherHalf` is set.
template <bool KeepsOtherHalf = false, typename Lambda>
constexpr Execute per_lane(Lambda /*lambda*/) {
    return [](Wave& wave, const Instruction& instruction) {
        detail::execute<KeepsOtherHalf>(wave, instruction, &Lambda::operator(),
                                        detail::indices(&Lambda::operator()));
    };
}

/// For the instructions that gfx9 introduced, which keep the other half if T has 16 bits.
template <typename T, typename Lambda>
constexpr Execute per_lane_in_place(Lambda lambda) {
    return per_lane<sizeof(T) == 2>(lambda);
}

/// Returns the type's name in an opcode, such as "f32".
template <typename T>
std::string suffix_of() {
    return (Real<T> ? "f" : std::is_signed_v<T> ? "i" : "u") + std::to_string(width_of<T>);
}

} // namespace mi210::shader
