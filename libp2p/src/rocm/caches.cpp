// SPDX-License-Identifier: MIT
#include <p2p/rocm.hpp>

#include "fence.hpp"
#include "rocm/hsa.hpp"

#include <dlfcn.h>

namespace p2p::rocm {

using namespace detail;

namespace {

void* find_hip() {
    for (const char* version : {".7", ".6", ".5", ""}) {
        const std::string name = std::string("libamdhip64.so") + version;
        if (void* runtime = ::dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD))
            return runtime;
    }
    throw Error(Reason::no_rocm, "this process has not loaded HIP", "link it with libamdhip64");
}

/// Returns the hipError_t.
template <typename... Args>
int try_hip(const char* name, Args... args) {
    static void* const runtime = find_hip();
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(runtime, name));
    return function != nullptr ? function(args...) : hsa::missing_function;
}

template <typename... Args>
void hip(const char* name, Args... args) {
    if (const int error = try_hip(name, args...))
        throw Error(Reason::system_error,
                    std::string(name) + " failed with HIP error " + std::to_string(error),
                    "check its arguments, and that their device is the current one");
}

} // namespace

Caches::Caches(const void* pointer) {
    // Left null where there is no such register, as under SR-IOV.
    volatile std::uint32_t* registers[2] = {};
    hsa::call("hsa_agent_get_info", hsa::owner_of(pointer, 1), hsa::AgentInfo::hdp_flush,
              &registers);
    flush_register_ = registers[0];
}

void Caches::flush() const {
    device_fence();
    if (flush_register_ == nullptr)
        return;
    *flush_register_ = 1;
    // The write is posted; the read returns only after it.
    [[maybe_unused]] const std::uint32_t done = *flush_register_;
}

void Caches::acquire(void* stream) const {
    flush();
    // Recording an event sends a barrier packet with system-scope fences, unless told not to.
    constexpr unsigned disable_timing = 2;
    void* event = nullptr;
    hip("hipEventCreateWithFlags", &event, disable_timing);
    const auto destroy = [](void* made) { try_hip("hipEventDestroy", made); };
    const std::unique_ptr<void, decltype(destroy)> owner(event, destroy);
    hip("hipEventRecord", event, stream);
}

std::shared_ptr<void> share(std::span<std::byte> memory) {
    // Registered memory is fine-grained unless a flag says otherwise.
    constexpr unsigned portable_and_mapped = 3;
    hip("hipHostRegister", memory.data(), memory.size(), portable_and_mapped);
    const std::shared_ptr<void> registration(
        memory.data(), [](void* host) { try_hip("hipHostUnregister", host); });
    void* device = nullptr;
    hip("hipHostGetDevicePointer", &device, memory.data(), 0U);
    return {registration, device};
}

} // namespace p2p::rocm
