// SPDX-License-Identifier: MIT
// Calls the HIP runtime that the process has already loaded. libp2p does not link against HIP.
#pragma once

#include "loader/hsa.hpp"

namespace p2p::detail::hip {

bool is_loaded();
/// Returns the handle from dlopen(). Throws Reason::no_rocm if the process has not loaded HIP.
void* library();
/// Looks up a HIP function, and returns null if it does not exist. Throws Reason::no_rocm if the
/// process has not loaded HIP.
void* symbol(const char* name);

/// Returns the hipError_t.
template <typename... Args>
int attempt(const char* name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(symbol(name));
    return function != nullptr ? function(args...) : hsa::missing_function;
}

template <typename... Args>
void call(const char* name, Args... args) {
    if (const int error = attempt(name, args...))
        throw Error(Reason::system_error,
                    std::string(name) + " failed with HIP error " + std::to_string(error),
                    "check its arguments, and that their device is the current one");
}

} // namespace p2p::detail::hip
