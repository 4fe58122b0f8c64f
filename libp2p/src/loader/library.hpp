// SPDX-License-Identifier: MIT
// Finds the GPU runtimes' libraries, and their functions. A library is never unloaded.
#pragma once

#include <p2p/internal/function.hpp>

#include <dlfcn.h>

#include <vector>

namespace p2p::detail {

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
