// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include <atomic>
#include <cstring>

namespace test {

namespace {

int open_gpu() {
    const int node = ::open(p2p::Gpu::find(env("LAB_GPU")).node.c_str(), O_RDWR | O_CLOEXEC);
    must(node >= 0, "open the GPU");
    return node;
}

std::uint32_t create(int node, std::uint64_t size, std::uint64_t flags, std::uint64_t domain) {
    if (on_simulator()) {
        drm_amdgpu_gem_create request = {.in = {size, 4096, domain, flags}};
        must(drmIoctl(node, DRM_IOCTL_AMDGPU_GEM_CREATE, &request) == 0, "create a buffer");
        return request.out.handle;
    }
    drm_mode_create_dumb request = {.height = std::uint32_t(size / 4096), .width = 1024, .bpp = 32};
    must(drmIoctl(node, DRM_IOCTL_MODE_CREATE_DUMB, &request) == 0, "create a buffer");
    return request.handle;
}

void rebind_gpu(const std::string& bar_mb, const std::string& vram_mb) {
    const Restore rebind = unbind(env("LAB_GPU"));
    write_file("/sys/module/amdgpu/parameters/bar_mb", bar_mb);
    write_file("/sys/module/amdgpu/parameters/vram_mb", vram_mb);
}

} // namespace

Buffer::Buffer(std::uint64_t size, std::uint64_t flags, std::uint64_t domain)
    : size_(size), node_(open_gpu()) {
    static std::atomic<std::uint64_t> next_address = 1ULL << 40U;
    try {
        handle_ = create(node_, size, flags, domain);
        must(drmPrimeHandleToFD(node_, handle_, DRM_CLOEXEC | DRM_RDWR, &dmabuf_) == 0, "export");
        if (!on_simulator())
            return;
        gpu_address_ = next_address.fetch_add(size + 1_MiB);
        sim_amdgpu_address request = {.dmabuf = dmabuf_, .gpu_address = gpu_address_};
        must(drmIoctl(node_, DRM_IOCTL_SIM_AMDGPU_ADDRESS, &request) == 0, "give an address");
    } catch (...) {
        ::close(dmabuf_);
        ::close(node_);
        throw;
    }
}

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

sim_amdgpu_where Buffer::where() const {
    sim_amdgpu_where request = {.dmabuf = dmabuf_};
    must(drmIoctl(node_, DRM_IOCTL_SIM_AMDGPU_WHERE, &request) == 0, "locate the buffer");
    return request;
}

int read_only_dmabuf() {
    const int node = open_gpu();
    const Restore closer([&] { ::close(node); });
    const std::uint32_t handle = create(node, 4096, 0, AMDGPU_GEM_DOMAIN_VRAM);
    int dmabuf = -1;
    must(drmPrimeHandleToFD(node, handle, DRM_CLOEXEC, &dmabuf) == 0, "export");
    return dmabuf;
}

Restore resize_gpu(unsigned bar_mb, unsigned vram_mb) {
    const std::string old_bar = read_file("/sys/module/amdgpu/parameters/bar_mb");
    const std::string old_vram = read_file("/sys/module/amdgpu/parameters/vram_mb");
    rebind_gpu(std::to_string(bar_mb), std::to_string(vram_mb));
    return Restore([=] { rebind_gpu(old_bar, old_vram); });
}

} // namespace test
