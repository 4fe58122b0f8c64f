// SPDX-License-Identifier: MIT
// Makes memory that libp2p allocated accessible to GPU kernels that run under ROCm.
#include <p2p/rocm.hpp>

#include "link/link.hpp"
#include "loader/hip.hpp"

namespace p2p::rocm {

using namespace detail;

namespace {

/// hipExternalMemoryHandleDesc
struct MemoryDescription {
    int type = 1; ///< hipExternalMemoryHandleTypeOpaqueFd
    alignas(void*) int fd = -1;
    void* windows_name = nullptr;
    std::uint64_t size = 0;
    unsigned flags = 0;
    unsigned reserved[16] = {};
};

/// hipExternalMemoryBufferDesc
struct RangeDescription {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    unsigned flags = 0;
    unsigned reserved[16] = {};
};

/// HIP calls the same HSA function internally. Importing through HIP also makes the pointer known
/// to HIP's own copy functions.
std::shared_ptr<void> import_into_hip(const VramSource& source, std::uint64_t size) {
    const MemoryDescription whole = {.fd = source.dmabuf, .size = source.offset + size};
    void* memory = nullptr;
    hip::call("hipImportExternalMemory", &memory, &whole);
    const std::shared_ptr<void> imported(
        memory, [](void* made) { hip::attempt("hipDestroyExternalMemory", made); });
    const RangeDescription range = {.size = whole.size};
    std::byte* start = nullptr;
    hip::call("hipExternalMemoryGetMappedBuffer", &start, memory, &range);
    return {start + source.offset,
            [imported, start](void* /*pointer*/) { hip::attempt("hipFree", start); }};
}

std::shared_ptr<void> import_into_hsa(const VramSource& source, const PciAddress& gpu) {
    hsa::Handle agent = hsa::agents_at(gpu).front();
    std::size_t size = 0;
    std::byte* start = nullptr;
    if (const int status = hsa::call("hsa_amd_interop_map_buffer", 1U, &agent, source.dmabuf, 0U,
                                     &size, &start, nullptr, nullptr))
        throw Error(Reason::system_error,
                    "ROCm could not import the buffer (status " + std::to_string(status) + ")");
    return {start + source.offset,
            [start](void* /*pointer*/) { hsa::call("hsa_amd_interop_unmap_buffer", start); }};
}

} // namespace

std::shared_ptr<void> device_pointer(const Pin& pin) {
    if (!Access::object(pin).in_kernel()) // what would be VRAM is host memory
        return share(pin.map());
    const std::optional<OwnBuffer>& buffer = Access::object(pin).buffer;
    const std::optional<PciAddress>& gpu = pin.info().gpu;
    if (!buffer || !gpu)
        throw Error(
            Reason::bad_argument, "this pin did not allocate VRAM",
            "create the pin by passing a Gpu to Pin::vram(); for host memory, use rocm::share()");
    pin.check();
    Fd dmabuf;
    try {
        dmabuf = Access::object(pin).export_dmabuf();
    } catch (const Error& error) {
        if (error.reason() != Reason::not_dmabuf)
            throw;
        throw Error(Reason::export_failed, "ROCm could not export the buffer",
                    "update amdgpu-dkms, or pin memory from hipMalloc()");
    }
    const VramSource source = {dmabuf.get(), buffer->offset};
    return hip::is_loaded() ? import_into_hip(source, buffer->size) : import_into_hsa(source, *gpu);
}

std::shared_ptr<void> share(std::span<std::byte> memory) {
    // Registered memory is fine-grained unless a flag says otherwise.
    constexpr unsigned portable_and_mapped = 3;
    hip::call("hipHostRegister", memory.data(), memory.size(), portable_and_mapped);
    std::shared_ptr<void> registration(memory.data(),
                                       [](void* host) { hip::attempt("hipHostUnregister", host); });
    void* device = nullptr;
    hip::call("hipHostGetDevicePointer", &device, memory.data(), 0U);
    return {std::move(registration), device};
}

} // namespace p2p::rocm
