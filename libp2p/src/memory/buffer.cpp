// SPDX-License-Identifier: MIT
// Allocates GPU buffers through libdrm. The dma-buf keeps a buffer alive, so the DRM device file is
// closed after the export.
#include "memory/vram.hpp"

#include <p2p/internal/device_files.hpp>
#include <p2p/internal/gpu_drivers.hpp>

#include <amdgpu_drm.h>
#include <fcntl.h>
#include <xf86drm.h>

#include <algorithm>
#include <bit>

namespace p2p {

using namespace detail;
using namespace literals;

namespace {

[[noreturn]] void fail(const Gpu& gpu, std::uint64_t size, const char* step, int error) {
    if (error == EMFILE)
        throw_errno(std::string(step) + " a buffer", error);
    const bool no_room = error == ENOMEM || error == ENOSPC;
    throw Error(Reason::allocation_failed,
                gpu.driver + " at " + to_string(gpu.address) + " could not " + step + " " +
                    format_size(size) + " (" + errno_text(error) + ")",
                no_room ? "" : "check the kernel log and the process's resource limits");
}

Fd open_node(const Gpu& gpu) {
    Fd node(::open(gpu.node.c_str(), O_RDWR | O_CLOEXEC));
    const int error = errno;
    if (!node && error == EACCES)
        throw Error(Reason::permission, "you may not open " + gpu.node,
                    "join the group that owns it (render or video)");
    if (!node && error == EPERM)
        throw Error(Reason::permission, "a device rule of this process's cgroup blocks " + gpu.node,
                    pass_device_cure);
    if (!node && error == ENOENT && pci::driver(gpu.address) == gpu.driver)
        throw Error(Reason::no_gpu,
                    gpu.node + ", the device file of GPU " + to_string(gpu.address) +
                        ", is missing here",
                    pass_device_cure);
    if (!node)
        throw_errno("open " + gpu.node, error);
    return node;
}

std::uint32_t create_in_vram(const Gpu& gpu, const Fd& node, std::uint64_t size,
                             std::uint64_t alignment) {
    drm_amdgpu_gem_create request = {
        .in = {
            .bo_size = size,
            .alignment = alignment,
            .domains = AMDGPU_GEM_DOMAIN_VRAM,
            .domain_flags = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED | AMDGPU_GEM_CREATE_VRAM_CLEARED,
        }};
    if (drmIoctl(node.get(), DRM_IOCTL_AMDGPU_GEM_CREATE, &request) != 0)
        fail(gpu, size, "allocate", errno);
    return request.out.handle;
}

std::uint32_t create_dumb(const Gpu& gpu, const Fd& node, std::uint64_t size) {
    // The first process to open a primary node becomes DRM master, which would lock out a display
    // server.
    drmDropMaster(node.get());

    drm_mode_create_dumb request = {
        .height = std::uint32_t(size / page_size), .width = page_size / 4, .bpp = 32};
    if (drmIoctl(node.get(), DRM_IOCTL_MODE_CREATE_DUMB, &request) != 0)
        fail(gpu, size, "allocate", errno);
    return request.handle;
}

/// Any card will do for freeing the VRAM that is kept for all of them.
std::optional<Peer> any_peer() {
    for (const PciAddress& card : Peer::list()) {
        try {
            return Peer::open(to_string(card));
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): this user may open another
        }
    }
    return std::nullopt;
}

} // namespace

// amdgpu does not accept its flag for contiguous VRAM from user space. However, its allocator uses
// the alignment as the minimum block size, and frees the unused tail of the block.
std::uint64_t detail::block_alignment(const Gpu& gpu, std::uint64_t size) {
    // The driver's own buffers are in the BAR too, so no free block is larger than half of it.
    if (gpu_driver(gpu.driver).api != DrmApi::amdgpu || size > gpu.aperture.size / 2)
        return page_size;
    constexpr std::uint64_t largest = 1_GiB; // the driver stores the alignment in an int
    return std::clamp(std::bit_ceil(size), page_size, largest);
}

GpuBuffer detail::allocate_aligned(const Gpu& gpu, std::uint64_t size, std::uint64_t alignment) {
    if (size > gpu.aperture.size)
        throw Error(Reason::bar_too_small, "BAR " + std::to_string(gpu.aperture.bar) + " of " +
                                               to_string(gpu.address) + " is " +
                                               format_size(gpu.aperture.size) +
                                               " and the buffer is " + format_size(size));
    check_size(size);
    size = round_up(size, page_size);
    const Fd node = open_node(gpu);
    const std::uint32_t handle = gpu_driver(gpu.driver).api == DrmApi::amdgpu
                                     ? create_in_vram(gpu, node, size, alignment)
                                     : create_dumb(gpu, node, size);
    int dmabuf = -1;
    if (drmPrimeHandleToFD(node.get(), handle, DRM_CLOEXEC | DRM_RDWR, &dmabuf) != 0)
        fail(gpu, size, "export", errno);
    return Access::buffer({.dmabuf = dmabuf}, size, {Fd(dmabuf)});
}

GpuBuffer Gpu::allocate(std::uint64_t size) const {
    if (node.empty())
        throw Error(Reason::unsupported, "the software peer has no GPU to allocate from",
                    "use Pin::vram(), which gives it host memory");
    const auto allocate = [&] {
        return allocate_aligned(*this, size, block_alignment(*this, size));
    };
    try {
        return allocate();
    } catch (const Error& error) {
        const std::optional<Peer> peer =
            error.reason() == Reason::allocation_failed ? any_peer() : std::nullopt;
        if (!peer)
            throw;
        return with_room(Access::link(*peer), address, allocate);
    }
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
