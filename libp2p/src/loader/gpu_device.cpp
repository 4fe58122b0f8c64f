// SPDX-License-Identifier: MIT
#include "loader/hsa.hpp"

#include <p2p/internal/gpu_device.hpp>
#include <p2p/internal/threads.hpp>

namespace p2p::detail::gpu {

Device::Device(GpuApi runtime, int number)
    : api(runtime), calls(gpu::calls(runtime)), index_(number) {
    int count = 0;
    if (calls.initialise.attempt(0) == 0)
        calls.count_devices.attempt(&count);
    // A thread on which CUDA has not been used yet has no current GPU.
    if (index_ < 0 && calls.current_device.attempt(&index_) != 0)
        index_ = 0;
    if (index_ >= count)
        throw Error(Reason::no_gpu, std::string(api == GpuApi::hip ? "HIP" : "CUDA") +
                                        " has no GPU " + std::to_string(index_) + "; it finds " +
                                        std::to_string(count));
    if (api == GpuApi::hip)
        return;
    // Every framework uses the primary context.
    int device = 0;
    Handle context = nullptr;
    calls.device_of_index(&device, index_);
    calls.retain_context(&context, device);
    context_ = {context, [&release = calls.release_context, device](Handle /*context*/) {
                    release.attempt(device);
                }};
}

Device::Device(GpuStream stream) : api(stream.api), calls(gpu::calls(api)) {
    Handle context = nullptr;
    if (api == GpuApi::cuda && calls.context_of_stream.attempt(stream.handle, &context) != 0)
        throw Error(Reason::runtime_failed, "the CUDA stream has no context",
                    "create the stream first, or call cudaSetDevice() for the default one");
    context_ = {Owned(), context};
    if (context_)
        call(calls.current_device, &index_);
    else
        calls.current_device(&index_);
}

// A failure here is not reported, because the calls that follow fail too.
Device::Scope::Scope(const Device& device) : calls_(device.calls) {
    if (Handle const wanted = device.context_.get()) {
        Handle current = nullptr;
        calls_.current_context.attempt(&current);
        pushed_ = current != wanted && calls_.push_context.attempt(wanted) == 0;
    } else if (int current = 0;
               calls_.current_device.attempt(&current) == 0 && current != device.index_) {
        calls_.select_device.attempt(device.index_);
        previous_ = current;
    }
}

Device::Scope::~Scope() {
    if (Handle popped = nullptr; pushed_)
        calls_.pop_context.attempt(&popped);
    else if (previous_ >= 0)
        calls_.select_device.attempt(previous_);
}

Owned Device::own(Handle made, const Function<Handle>& destroy) const {
    return {made, [device = *this, &destroy](Handle handle) {
                const NoCancel no_cancel;
                const Scope scope(device);
                destroy.attempt(handle);
            }};
}

Owned Device::make_event() const {
    return make(calls.destroy_event, calls.create_event, event_without_timing);
}

Owned Device::share(std::span<std::byte> memory) const {
    // Registered memory is fine-grained unless a flag says otherwise.
    call(calls.register_host, memory.data(), memory.size(), host_portable_and_mapped);
    Owned registration = own(memory.data(), calls.unregister_host);
    Handle pointer = nullptr;
    call(calls.pointer_of_host, &pointer, memory.data(), 0);
    return {std::move(registration), pointer};
}

void Device::order(Handle first, Handle second) const {
    const Scope scope(*this);
    const Owned event = make_event();
    calls.record_event(event.get(), first);
    calls.wait_for_event(second, event.get(), 0);
}

bool Device::has_passed(Handle event) const {
    const Scope scope(*this);
    const int status = calls.query_event.attempt(event);
    if (status != 0 && status != not_ready)
        throw_failed_call(calls.query_event.name, status, calls.query_event.namer);
    return status == 0;
}

bool Device::is_capturing(Handle stream) const {
    int status = 0;
    call(calls.capture_status, stream, &status);
    return status != 0;
}

std::string Device::architecture() const {
    if (api == GpuApi::cuda)
        return "sm_" + std::to_string(capability());
    // HIP gives the name only in a struct that differs between its versions.
    return hsa::name_of(hsa::owner_of(make(calls.free, calls.allocate, 1).get()));
}

int Device::capability() const {
    int major = 0;
    int minor = 0;
    call(calls.device_attribute, &major, cuda_capability_major, index_);
    call(calls.device_attribute, &minor, cuda_capability_minor, index_);
    return 10 * major + minor;
}

} // namespace p2p::detail::gpu
