// SPDX-License-Identifier: MIT
#include "device.hpp"

#include <dlfcn.h>

namespace binding {

namespace {

void* loaded(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (void* const library = ::dlopen(name, RTLD_NOW | RTLD_NOLOAD))
            return library;
    }
    return nullptr;
}

void* hip_library() {
    return loaded({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"});
}

void* runtime_library() {
    void* library = hip_library();
    if (library == nullptr)
        library = ::dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr)
        throw p2p::Error(p2p::Reason::no_gpu, "this process has neither HIP nor CUDA",
                         "import PyTorch, CuPy or JAX first, or pass device=\"cpu\"");
    return library;
}

template <typename Function, typename... Args>
int attempt(const Function& function, Args... args) {
    return function.symbol != nullptr ? reinterpret_cast<int (*)(Args...)>(function.symbol)(args...)
                                      : -1;
}

void check(const char* function, int error) {
    if (error != 0)
        throw p2p::Error(p2p::Reason::runtime_failed,
                         std::string(function) + " failed with error " + std::to_string(error));
}

template <typename Function, typename... Args>
void call(const Function& function, Args... args) {
    check(function.name, attempt(function, args...));
}

} // namespace

bool Device::is_available() {
    if (hip_library() == nullptr && loaded({"libcuda.so.1", "libcudart.so.13", "libcudart.so.12",
                                            "libcudart.so.11.0"}) == nullptr)
        return false;
    try {
        const Device current(-1);
        return true;
    } catch (const p2p::Error&) {
        return false;
    }
}

Device::Device(int index)
    : library_(runtime_library()),
      api_(library_ == hip_library() ? p2p::GpuApi::hip : p2p::GpuApi::cuda), index_(index) {
    int count = 0;
    if (attempt(find("hipInit", "cuInit"), 0U) == 0)
        attempt(find("hipGetDeviceCount", "cuDeviceGetCount"), &count);
    // A thread on which CUDA has not been used yet has no current GPU.
    if (index_ < 0 && attempt(get_, &index_) != 0)
        index_ = 0;
    if (index_ >= count)
        throw p2p::Error(p2p::Reason::no_gpu,
                         std::string(is_hip() ? "HIP" : "CUDA") + " has no GPU " +
                             std::to_string(index_) + "; it finds " + std::to_string(count),
                         "name one of those, or pass device=\"cpu\"");
    if (is_hip())
        return;
    // Every framework uses the primary context.
    call(find(nullptr, "cuDeviceGet"), &cuda_device_, index_);
    call(find(nullptr, "cuDevicePrimaryCtxRetain"), &context_, cuda_device_);
}

Device::~Device() {
    if (context_ != nullptr)
        attempt(find(nullptr, "cuDevicePrimaryCtxRelease_v2"), cuda_device_);
}

Device::Function Device::find(const char* hip, const char* cuda) const {
    const char* const name = is_hip() ? hip : cuda;
    return {name, ::dlsym(library_, name)};
}

Device::Scope::Scope(const Device& device) : device_(device) {
    if (!device.is_hip()) {
        call(device.enter_, device.context_);
        return;
    }
    call(device.get_, &previous_);
    if (previous_ != device.index_)
        call(device.enter_, device.index_);
}

Device::Scope::~Scope() {
    void* context = nullptr;
    if (!device_.is_hip())
        attempt(device_.leave_, &context);
    else if (previous_ != device_.index_)
        attempt(device_.leave_, previous_);
}

void Device::order(void* first, void* second) const {
    constexpr unsigned disable_timing = 2;
    void* event = nullptr;
    call(create_event_, &event, disable_timing);
    const std::shared_ptr<void> owner(event, [&](void* made) { attempt(destroy_event_, made); });
    call(record_, event, first);
    call(wait_, second, event, 0U);
}

bool Device::is_idle(void* stream) const {
    constexpr int not_ready = 600;
    const Function query = find("hipStreamQuery", "cuStreamQuery");
    const int error = attempt(query, stream);
    if (error != not_ready)
        check(query.name, error);
    return error == 0;
}

void Device::finish() const { call(find("hipDeviceSynchronize", "cuCtxSynchronize")); }

} // namespace binding
