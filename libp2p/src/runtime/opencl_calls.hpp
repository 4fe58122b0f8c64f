// SPDX-License-Identifier: MIT
// Calls the OpenCL loader that the process has already loaded. The constants are part of its ABI.
#pragma once

#include "runtime/runtime.hpp"

#include <dlfcn.h>

namespace p2p::detail::cl {

using Flags = std::uint64_t;

inline constexpr unsigned device_type = 0x1000, device_name = 0x102B, device_platform = 0x1031,
                          platform_name = 0x0902, queue_context = 0x1090, queue_device = 0x1091,
                          queue_properties = 0x1093, build_log = 0x1183;
inline constexpr Flags type_cpu = 2, out_of_order = 1, read_write = 1, use_host_pointer = 8,
                       allocate_host_pointer = 16, svm_atomics = 1U << 11U, map_write = 2,
                       location_host_nv = 1;

inline void* symbol(const char* name) {
    static void* const loader = ::dlopen("libOpenCL.so.1", RTLD_NOW);
    void* const found = loader != nullptr ? ::dlsym(loader, name) : nullptr;
    if (found == nullptr)
        throw Error(Reason::runtime_failed, std::string("no OpenCL loader provides ") + name,
                    "install ocl-icd-libopencl1");
    return found;
}

inline void check(int error, const char* name) {
    constexpr int allocation_failure = -4;
    if (error != 0)
        throw Error(error == allocation_failure ? Reason::allocation_failed
                                                : Reason::runtime_failed,
                    std::string(name) + " failed with error " + std::to_string(error));
}

template <typename... Args>
void call(const char* name, Args... args) {
    check(call_symbol(symbol(name), 0, args...), name);
}

/// Calls a function that returns a handle. Omit its final error argument.
template <typename... Args>
void* make(const char* name, Args... args) {
    int error = 0;
    void* const made = call_symbol<void*>(symbol(name), nullptr, args..., &error);
    check(error, name);
    return made;
}

/// Takes over a reference, which the function `release` drops.
inline std::shared_ptr<void> own(void* handle, const char* release) {
    return {handle, [function = symbol(release)](void* made) {
                const NoCancel no_cancel;
                call_symbol(function, 0, made);
            }};
}

template <typename T>
T info(const char* name, void* object, unsigned what) {
    T value = {};
    call(name, object, what, sizeof value, &value, nullptr);
    return value;
}

inline std::string text(const char* name, void* object, unsigned what) {
    return info<std::array<char, 1024>>(name, object, what).data();
}

} // namespace p2p::detail::cl
