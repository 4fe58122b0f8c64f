// SPDX-License-Identifier: MIT
// The atomic operations, which all families of memory instructions share.
#include "mi210/shader/access.hpp"
#include "mi210/shader/per_lane.hpp"

namespace mi210::shader {

namespace {

/// Describes an operation by a lambda of the old value and one or two operands.
template <typename T, typename Lambda>
Atomic atomic(const std::string& name, const std::string& lds_name, char lds_kind,
              Lambda /*lambda*/) {
    constexpr bool has_second = std::is_invocable_v<Lambda, T, T, T>;
    const auto apply = [](u64 old, u64 data, [[maybe_unused]] u64 second) -> u64 {
        if constexpr (has_second)
            return bits_of(
                T(Lambda()(from_bits<T>(old), from_bits<T>(data), from_bits<T>(second))));
        else
            return bits_of(T(Lambda()(from_bits<T>(old), from_bits<T>(data))));
    };
    const std::string suffix = Real<T> ? "_" + suffix_of<T>() : sizeof(T) == 8 ? "_x2" : "";
    return {name.empty() ? "" : "atomic_" + name + suffix,
            lds_name,
            lds_kind + std::to_string(width_of<T>),
            sizeof(T),
            apply,
            has_second};
}

template <typename T, typename F>
void add_of_one_size(std::vector<Atomic>& all) {
    using S = std::make_signed_t<T>;
    all.insert(all.end(),
               {atomic<T>("swap", "wrxchg", 'b', [](T, T a) { return a; }),
                atomic<T>("cmpswap", "cmpst", 'b', [](T m, T a, T b) { return m == b ? a : m; }),
                atomic<T>("add", "add", 'u', [](T m, T a) { return m + a; }),
                atomic<T>("sub", "sub", 'u', [](T m, T a) { return m - a; }),
                atomic<T>("", "rsub", 'u', [](T m, T a) { return a - m; }),
                atomic<T>("inc", "inc", 'u', [](T m, T a) { return m >= a ? 0 : m + 1; }),
                atomic<T>("dec", "dec", 'u', [](T m, T a) { return m == 0 || m > a ? a : m - 1; }),
                atomic<T>("umin", "min", 'u', [](T m, T a) { return std::min(m, a); }),
                atomic<T>("umax", "max", 'u', [](T m, T a) { return std::max(m, a); }),
                atomic<S>("smin", "min", 'i', [](S m, S a) { return std::min(m, a); }),
                atomic<S>("smax", "max", 'i', [](S m, S a) { return std::max(m, a); }),
                atomic<T>("and", "and", 'b', [](T m, T a) { return m & a; }),
                atomic<T>("or", "or", 'b', [](T m, T a) { return m | a; }),
                atomic<T>("xor", "xor", 'b', [](T m, T a) { return m ^ a; }),
                atomic<T>("", "mskor", 'b', [](T m, T a, T mask) { return (m & ~mask) | a; }),
                atomic<F>("add", "add", 'f', [](F m, F a) { return m + a; }),
                atomic<F>("min", "min", 'f', [](F m, F a) { return smaller(m, a); }),
                atomic<F>("max", "max", 'f', [](F m, F a) { return larger(m, a); }),
                atomic<F>("", "cmpst", 'f', [](F m, F a, F b) { return m == b ? a : m; })});
}

u32 add_halves(u32 a, u32 b) {
    const auto sum = [&](unsigned first) {
        return u32{bits_of(f16(from_bits<f16>(a >> first) + from_bits<f16>(b >> first)))} << first;
    };
    return sum(0) | sum(16);
}

} // namespace

std::span<const Atomic> all_atomics() {
    static const auto& all = *[] {
        auto* made = new std::vector<Atomic>{
            atomic<u32>("pk_add_f16", "", 'f', [](u32 m, u32 a) { return add_halves(m, a); })};
        add_of_one_size<u32, f32>(*made);
        add_of_one_size<u64, f64>(*made);
        return made;
    }();
    return all;
}

} // namespace mi210::shader
