// SPDX-License-Identifier: MIT
#include "runtime/module_runtime.hpp"

#include <algorithm>

namespace p2p::detail {

GpuMemory ModuleRuntime::at_pointer(const gpu::Owned& pointer, std::span<std::byte> host) {
    return {pointer, host, reinterpret_cast<std::uintptr_t>(pointer.get())};
}

GpuMemory ModuleRuntime::allocate_device(std::uint64_t size) {
    return at_pointer(device_.make(calls_.free, calls_.allocate, size));
}

GpuMemory ModuleRuntime::allocate_host(std::uint64_t size) {
    size = round_up(size, page_size);
    const unsigned coherent = device_.api == GpuApi::hip ? gpu::hip_host_coherent : 0;
    const gpu::Owned host = device_.make(calls_.free_host, calls_.allocate_host, size,
                                         gpu::host_portable_and_mapped | coherent);
    gpu::Handle pointer = nullptr;
    device_.call(calls_.pointer_of_host, &pointer, host.get(), 0);
    return at_pointer({host, pointer}, {static_cast<std::byte*>(host.get()), size});
}

Shared<Pin> ModuleRuntime::share_host(const Peer& peer, const ShareRequest& request) {
    Link& link = Access::link(peer);
    if (!is_software(peer)) {
        Pin pin = Access::pin(
            link.allocate_host(Caching::cached, {.size = request.size, .marker = request.marker}));
        GpuMemory view = holding(at_pointer(device_.share(pin.map())), pin);
        return {std::move(pin), std::move(view)};
    }
    const GpuMemory memory = allocate_host(request.size);
    std::ranges::fill(memory.host, std::byte{0});
    Pin pin = Access::pin(link.borrow(memory.host, request.marker));
    Access::object(pin).backing = memory.handle;
    return {std::move(pin), memory};
}

void ModuleRuntime::upload(const GpuMemory& memory, std::span<const std::byte> bytes) {
    device_.call(calls_.upload, memory.handle.get(), bytes.data(), bytes.size(), stream_);
    finish();
}

void ModuleRuntime::load() {
    module_ = device_.build(kernel_source());
    for (std::size_t i = 0; i < kernels_.size(); ++i)
        device_.call(calls_.find_kernel, &kernels_.at(i), module_.get(), kernel_names.at(i));
}

void ModuleRuntime::launch(const Launch& launch) {
    std::uint64_t state = launch.state.address;
    std::uint32_t first = launch.first;
    std::uint32_t second = launch.second;
    std::array<void*, 3> arguments = {&state, &first, &second};
    const gpu::Handle kernel = kernels_.at(std::size_t(launch.kernel));
    if (overlaps_ && (launch.kernel == Kernel::gate || launch.kernel == Kernel::credit)) {
        const gpu::OverlappingLaunch config = {.stream = stream_};
        device_.call(calls_.launch_as, &config, kernel, arguments.data(), nullptr);
    } else {
        device_.call(calls_.launch, kernel, launch.groups, 1, 1, 1, 1, 1, 0, stream_,
                     arguments.data(), nullptr);
    }
}

void ModuleRuntime::then(std::function<void()> function) {
    using Callback = std::function<void()>;
    if (is_capturing()) {
        const auto run = [](void* kept) { (*static_cast<Callback*>(kept))(); };
        return device_.call(calls_.launch_on_host, stream_, run,
                            &graph_functions_.emplace_back(std::move(function)));
    }
    auto once = std::make_unique<Callback>(std::move(function));
    const auto run = [](void* given) {
        (*std::unique_ptr<Callback>(static_cast<Callback*>(given)))();
    };
    device_.call(calls_.launch_on_host, stream_, run, once.get());
    static_cast<void>(once.release());
}

std::function<bool()> ModuleRuntime::mark() {
    const gpu::Owned event = device_.make_event();
    device_.call(calls_.record_event, event.get(), stream_);
    return [this, event] { return device_.has_passed(event.get()); };
}

} // namespace p2p::detail
