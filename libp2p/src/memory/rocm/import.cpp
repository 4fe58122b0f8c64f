// SPDX-License-Identifier: MIT
// Makes memory that libp2p allocated accessible to GPU kernels that run under ROCm.
#include <p2p/rocm.hpp>

#include "link/link.hpp"
#include "loader/hsa.hpp"

#include <p2p/internal/gpu_device.hpp>

namespace p2p::rocm {

using namespace detail;

namespace {

/// HIP calls the same HSA function internally. Importing through HIP also makes the pointer known
/// to HIP's own copy functions.
std::shared_ptr<void> import_into_hip(const VramSource& source, std::uint64_t size) {
    const gpu::Device hip(GpuApi::hip);
    const gpu::ExternalMemory whole = {.fd = source.dmabuf, .size = source.offset + size};
    const gpu::ExternalRange range = {.size = whole.size};
    gpu::Owned imported = hip.make(hip.calls.destroy_import, hip.calls.import_memory, &whole);
    gpu::Owned mapped = hip.make(hip.calls.free, hip.calls.map_import, imported.get(), &range);
    // The second member is destroyed first.
    const auto both = std::make_shared<std::pair<gpu::Owned, gpu::Owned>>(imported, mapped);
    return {both, static_cast<std::byte*>(mapped.get()) + source.offset};
}

std::shared_ptr<void> import_into_hsa(const VramSource& source, const PciAddress& gpu) {
    hsa::Handle agent = hsa::agents_at(gpu).front();
    std::size_t size = 0;
    void* start = nullptr;
    hsa::calls().map_dmabuf(1, &agent, source.dmabuf, 0, &size, &start, nullptr, nullptr);
    return {static_cast<std::byte*>(start) + source.offset,
            [start](void* /*pointer*/) { hsa::calls().unmap_dmabuf.attempt(start); }};
}

} // namespace

std::shared_ptr<void> device_pointer(const Pin& pin) {
    if (!Access::object(pin).in_kernel()) // what would be VRAM is host memory
        return share(pin.map());
    const std::optional<OwnBuffer>& buffer = Access::object(pin).buffer;
    const std::optional<PciAddress>& owner = pin.info().gpu;
    if (!buffer || !owner)
        throw Error(
            Reason::bad_argument, "this pin did not allocate VRAM",
            "create the pin by passing a Gpu to Pin::vram(); for host memory, use rocm::share()");
    pin.check();
    if (!pin.info().marker) // kernels only read a marker
        Access::object(pin).exported = true;
    Fd dmabuf;
    try {
        dmabuf = Access::object(pin).export_dmabuf();
    } catch (const Error& error) {
        if (error.reason() != Reason::not_dmabuf)
            throw;
        throw Error(Reason::export_failed, "ROCm could not export the buffer",
                    "update amdgpu-dkms, or pin memory from hipMalloc()");
    }
    const std::uint64_t offset = Access::offset(pin);
    const VramSource source = {dmabuf.get(), buffer->offset + offset};
    return gpu::is_loaded(GpuApi::hip) ? import_into_hip(source, buffer->size - offset)
                                       : import_into_hsa(source, *owner);
}

std::shared_ptr<void> share(std::span<std::byte> memory) {
    return gpu::Device(GpuApi::hip).share(memory);
}

} // namespace p2p::rocm
