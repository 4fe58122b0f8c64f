// SPDX-License-Identifier: MIT
#include "loader/hip.hpp"

#include <dlfcn.h>

#include <atomic>

namespace p2p::detail::hip {

namespace {

void* runtime() {
    static std::atomic<void*> found = nullptr;
    for (const char* name :
         {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"}) {
        if (found == nullptr)
            found = ::dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    }
    return found;
}

} // namespace

bool is_loaded() { return runtime() != nullptr; }

void* library() {
    if (!is_loaded())
        throw Error(Reason::no_rocm, "this process has not loaded HIP", "link it with libamdhip64");
    return runtime();
}

void* symbol(const char* name) { return ::dlsym(library(), name); }

} // namespace p2p::detail::hip
