// SPDX-License-Identifier: MIT
// Compares one of libp2p's declarations with a runtime's own, as far as a call can tell them apart.
#pragma once

#include <p2p/internal/function.hpp>

#include <cstddef>
#include <type_traits>

/// Stands for a function that a runtime lacks.
void none();

template <typename Ours, typename Theirs>
inline constexpr bool same_abi = sizeof(Ours) == sizeof(Theirs) &&
                                 std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;

/// The callee reads or writes what a pointer points to, unless that is opaque to us.
template <typename Ours, typename Theirs>
inline constexpr bool same_abi<Ours*, Theirs*> = [] {
    if constexpr (std::is_void_v<Ours>)
        return true;
    else if constexpr (std::is_class_v<Ours>) // may be the front of theirs, as each test checks
        return std::is_class_v<Theirs>;
    else
        return same_abi<std::remove_cv_t<Ours>, std::remove_cv_t<Theirs>>;
}();

template <typename Result, typename... Ours, typename Status, typename... Theirs>
inline constexpr bool same_abi<Result (*)(Ours...), Status (*)(Theirs...)> = [] {
    if constexpr (sizeof...(Ours) != sizeof...(Theirs))
        return false;
    else
        return same_abi<Result*, Status*> && (same_abi<Ours, Theirs> && ...);
}();

#define SAME_FUNCTION(name, ...)                                                                   \
    static_assert(std::string_view(#name) == "none" ||                                             \
                      same_abi<p2p::detail::Function<__VA_ARGS__>::Pointer, decltype(&(name))>,    \
                  #name);
#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))
#define SAME_MEMBER(Ours, ours, Theirs, theirs)                                                    \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))
