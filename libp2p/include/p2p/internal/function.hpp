// SPDX-License-Identifier: MIT
// Finds the GPU runtimes' libraries, and the functions for their tables. libp2p links against no
// such runtime, and never unloads one.
#pragma once

#include <p2p/error.hpp>

#include <dlfcn.h>

#include <vector>

namespace p2p::detail {

/// The status of a call to a function that the runtime does not have.
inline constexpr int missing_function = -1;

/// A runtime's function that gives the name of a status.
using StatusNamer = int (*)(int, const char**);

[[noreturn]] P2P_API void throw_failed_call(const char* function, int status, StatusNamer namer);

/// Returns the file that the dynamic linker would load for a library that has `function`, or an
/// empty string.
P2P_API std::string library_file(const char* name, const char* function);

/// A function that returns a status, which is 0 for success.
template <typename... Arguments>
struct Function {
    using Pointer = int (*)(Arguments...);

    /// Returns the status.
    int attempt(Arguments... arguments) const {
        return pointer != nullptr ? pointer(arguments...) : missing_function;
    }

    /// Throws unless the call succeeds.
    void operator()(Arguments... arguments) const {
        if (const int status = attempt(arguments...))
            throw_failed_call(name, status, namer);
    }

    const char* name = "";
    Pointer pointer = nullptr;
    StatusNamer namer = nullptr;
};

using LibraryNames = std::vector<std::string>;

/// Each returns the first of the libraries that it finds, or null.
void* find_loaded(const LibraryNames& names);
void* load_library(const LibraryNames& names);

template <typename... Arguments>
void bind(Function<Arguments...>& function, void* library, const char* name, StatusNamer namer) {
    using Pointer = typename Function<Arguments...>::Pointer;
    function = {name, reinterpret_cast<Pointer>(::dlsym(library, name)), namer};
}

} // namespace p2p::detail
