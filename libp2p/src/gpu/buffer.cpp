// SPDX-License-Identifier: MIT
// Allocation through libdrm. The dma-buf alone keeps a buffer alive, so nothing else stays open.
#include "fd.hpp"
#include "link.hpp"
#include "text.hpp"

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <fcntl.h>
#include <xf86drm.h>

#include <bit>

namespace p2p {

using namespace detail;

namespace {

[[noreturn]] void fail(const Gpu& gpu, std::uint64_t size, const char* step, int error) {
    throw Error(Reason::allocation_failed, gpu.driver + " at " + to_string(gpu.address) +
                                               " could not " + step + " " + format_size(size) +
                                               " (" + errno_text(error) + ")");
}

Fd open_node(const Gpu& gpu) {
    Fd node(::open(gpu.node.c_str(), O_RDWR | O_CLOEXEC));
    const int error = errno;
    if (!node && error == EACCES)
        throw Error(Reason::permission, "you may not open " + gpu.node,
                    "join the group that owns it (render or video)");
    if (!node)
        throw_errno("open " + gpu.node, error);
    return node;
}

Fd allocate_amdgpu(const Gpu& gpu, const Fd& node, std::uint64_t size) {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;
    amdgpu_device_handle device = nullptr;
    if (const int error = amdgpu_device_initialize(node.get(), &major, &minor, &device))
        fail(gpu, size, "start, to allocate", -error);
    const std::unique_ptr<amdgpu_device, int (*)(amdgpu_device_handle)> device_owner(
        device, amdgpu_device_deinitialize);

    amdgpu_bo_alloc_request request = {
        .alloc_size = size,
        // The allocator's smallest block. amdgpu keeps it in an int.
        .phys_alignment = std::min(std::bit_ceil(size), std::uint64_t{1} << 30U),
        .preferred_heap = AMDGPU_GEM_DOMAIN_VRAM,
        .flags = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED | AMDGPU_GEM_CREATE_VRAM_CLEARED,
    };
    amdgpu_bo_handle buffer = nullptr;
    if (const int error = amdgpu_bo_alloc(device, &request, &buffer))
        fail(gpu, size, "allocate", -error);
    std::uint32_t dmabuf = 0;
    const int error = amdgpu_bo_export(buffer, amdgpu_bo_handle_type_dma_buf_fd, &dmabuf);
    const int cause = errno;
    amdgpu_bo_free(buffer);
    if (error != 0)
        fail(gpu, size, "export", cause);
    return Fd(int(dmabuf));
}

Fd allocate_dumb(const Gpu& gpu, const Fd& node, std::uint64_t size) {
    // The first to open a primary node becomes its master, which would keep a display server out.
    drmDropMaster(node.get());

    drm_mode_create_dumb request = {
        .height = std::uint32_t(size / page_size), .width = page_size / 4, .bpp = 32};
    if (drmIoctl(node.get(), DRM_IOCTL_MODE_CREATE_DUMB, &request) != 0)
        fail(gpu, size, "allocate", errno);
    int dmabuf = -1;
    if (drmPrimeHandleToFD(node.get(), request.handle, DRM_CLOEXEC | DRM_RDWR, &dmabuf) != 0)
        fail(gpu, size, "export", errno);
    return Fd(dmabuf);
}

} // namespace

GpuBuffer Gpu::allocate(std::uint64_t size) const {
    if (size > aperture.size)
        throw Error(Reason::bar_too_small,
                    "BAR " + std::to_string(aperture.bar) + " of " + to_string(address) + " is " +
                        format_size(aperture.size) + " and the buffer is " + format_size(size));
    check_size(size);
    size = round_up(size, page_size);
    const Fd device = open_node(*this);
    auto dmabuf = std::make_shared<Fd>(driver == "amdgpu" ? allocate_amdgpu(*this, device, size)
                                                          : allocate_dumb(*this, device, size));
    return Access::buffer({.dmabuf = dmabuf->get()}, size, dmabuf);
}

GpuBuffer::GpuBuffer(VramSource source, std::uint64_t size, std::shared_ptr<void> owner)
    : source_(source), size_(size), owner_(std::move(owner)) {}

VramSource GpuBuffer::source(std::uint64_t offset) const {
    if (offset >= size_)
        throw Error(Reason::bad_range, "offset " + std::to_string(offset) +
                                           " is beyond a buffer of " + format_size(size_));
    return {source_.dmabuf, source_.offset + offset,
            source_.gpu_address != 0 ? source_.gpu_address + offset : 0};
}

} // namespace p2p
