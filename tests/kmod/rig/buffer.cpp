// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include "copy_engine.hpp"

#include <fcntl.h>
#include <sim_amdgpu.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include <atomic>
#include <bit>
#include <cstring>

namespace test {

int open_gpu() {
    const int node = ::open(p2p::Gpu::find(env("LAB_GPU")).node.c_str(), O_RDWR | O_CLOEXEC);
    must(node >= 0, "open the GPU");
    return node;
}

std::uint32_t create_buffer(int node, std::uint64_t size, const BufferKind& kind) {
    if (!on_qxl()) {
        const std::uint64_t alignment = kind.one_block ? std::bit_ceil(size) : 4_KiB;
        drm_amdgpu_gem_create request = {.in = {size, alignment, kind.domain, kind.flags}};
        must(drmIoctl(node, DRM_IOCTL_AMDGPU_GEM_CREATE, &request) == 0, "create a buffer");
        return request.out.handle;
    }
    drm_mode_create_dumb request = {.height = std::uint32_t(size / 4096), .width = 1024, .bpp = 32};
    must(drmIoctl(node, DRM_IOCTL_MODE_CREATE_DUMB, &request) == 0, "create a buffer");
    return request.handle;
}

Buffer::Buffer(std::uint64_t size, const BufferKind& kind) : size_(size), node_(open_gpu()) {
    static std::atomic<std::uint64_t> next_address = 1ULL << 40U;
    try {
        handle_ = create_buffer(node_, size, kind);
        must(drmPrimeHandleToFD(node_, handle_, DRM_CLOEXEC | DRM_RDWR, &dmabuf_) == 0, "export");
        if (!on_simulator())
            return;
        gpu_address_ = next_address.fetch_add(std::bit_ceil(std::max(size, 1_MiB)) * 2);
        sim_amdgpu_address request = {.dmabuf = dmabuf_, .gpu_address = gpu_address_};
        must(drmIoctl(node_, DRM_IOCTL_SIM_AMDGPU_ADDRESS, &request) == 0, "give an address");
    } catch (...) {
        ::close(dmabuf_);
        ::close(node_);
        throw;
    }
}

Buffer::Buffer(const p2p::Pin& pin) : size_(pin.size()), dmabuf_(pin.export_dmabuf()) {}

Buffer::~Buffer() {
    ::close(dmabuf_);
    ::close(node_);
}

p2p::VramSource Buffer::at(std::uint64_t offset) const {
    return {dmabuf_, offset, gpu_address_ != 0 ? gpu_address_ + offset : 0};
}

void Buffer::access(std::byte* data, std::uint64_t offset, std::uint64_t length, bool write) const {
    if (on_simulator()) {
        sim_amdgpu_access request = {dmabuf_, write, offset, length,
                                     reinterpret_cast<std::uintptr_t>(data)};
        must(drmIoctl(node_, DRM_IOCTL_SIM_AMDGPU_ACCESS, &request) == 0, "access the buffer");
        return;
    }
    if (!on_qxl()) {
        // Use a separate file, because libdrm closes the handles that it imports.
        const int node = open_gpu();
        const Restore closer([&] { ::close(node); });
        CopyEngine engine(node);
        return write ? engine.write(dmabuf_, offset, {data, length})
                     : engine.read(dmabuf_, offset, {data, length});
    }
    drm_mode_map_dumb request = {.handle = handle_};
    must(drmIoctl(node_, DRM_IOCTL_MODE_MAP_DUMB, &request) == 0, "find the buffer");
    void* pages =
        ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, node_, off_t(request.offset));
    must(pages != MAP_FAILED, "map the buffer");
    std::byte* there = static_cast<std::byte*>(pages) + offset;
    std::memcpy(write ? there : data, write ? data : there, length);
    ::munmap(pages, size_);
}

void Buffer::write(std::span<const std::byte> bytes, std::uint64_t offset) const {
    access(const_cast<std::byte*>(bytes.data()), offset, bytes.size(), true);
}

Bytes Buffer::read(std::uint64_t offset, std::uint64_t length) const {
    Bytes bytes(length);
    access(bytes.data(), offset, length, false);
    return bytes;
}

Where Buffer::where() const {
    if (!on_simulator())
        return where_amdgpu_has(dmabuf_);
    sim_amdgpu_where request = {.dmabuf = dmabuf_};
    must(drmIoctl(node_, DRM_IOCTL_SIM_AMDGPU_WHERE, &request) == 0, "locate the buffer");
    return {request.in_vram != 0, request.pin_count};
}

p2p::Pin Rig::vram(std::uint64_t size) const {
    return pins_dmabufs() ? p2p::Pin::vram(peer, gpu, size)
                          : p2p::Pin::vram(peer, Buffer(size).at(), size);
}

p2p::Marker Rig::vram_marker(std::uint64_t start) const {
    return pins_dmabufs() ? p2p::Marker::vram(peer, gpu, start)
                          : p2p::Marker::vram(peer, Buffer(4_KiB).at(), start);
}

p2p::FrameRing Rig::make_ring(const p2p::RingOptions& options) const {
    return pins_dmabufs() ? p2p::FrameRing(peer, gpu, options)
                          : p2p::FrameRing::host(peer, options);
}

int read_only_dmabuf() {
    const int node = open_gpu();
    const Restore closer([&] { ::close(node); });
    const std::uint32_t handle = create_buffer(node, 4096);
    int dmabuf = -1;
    must(drmPrimeHandleToFD(node, handle, DRM_CLOEXEC, &dmabuf) == 0, "export");
    return dmabuf;
}

} // namespace test
