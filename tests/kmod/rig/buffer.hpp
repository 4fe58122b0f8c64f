// SPDX-License-Identifier: MIT
#pragma once

#include "amdgpu.hpp"

#include <amdgpu_drm.h>

namespace test {

/// The parameters of a buffer allocation from amdgpu.
struct BufferKind {
    std::uint64_t flags = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
    std::uint64_t domain = AMDGPU_GEM_DOMAIN_VRAM;
    bool one_block = true;
};

int open_gpu();
/// Returns a GEM handle.
std::uint32_t create_buffer(int node, std::uint64_t size, const BufferKind& kind = {});

/// A buffer on the guest's GPU. read() and write() go through the GPU's driver and not through
/// gpup2p; on the stock amdgpu, they use the copy engine.
class Buffer {
public:
    /// On the simulator it also gets a GPU address.
    explicit Buffer(std::uint64_t size, const BufferKind& kind = {});
    /// Wraps the amdgpu buffer that libp2p allocated for `pin`.
    explicit Buffer(const p2p::Pin& pin);
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    [[nodiscard]] p2p::VramSource at(std::uint64_t offset = 0) const;
    /// Omits the GPU address, so that the amd_rdma backend cannot be used.
    [[nodiscard]] p2p::VramSource dmabuf() const { return {dmabuf_}; }

    void write(std::span<const std::byte> bytes, std::uint64_t offset = 0) const;
    [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t length) const;
    [[nodiscard]] Bytes read() const { return read(0, size_); }

    /// Returns the buffer's location and pin count. Not available on qxl.
    [[nodiscard]] Where where() const;

private:
    void access(std::byte* data, std::uint64_t offset, std::uint64_t length, bool write) const;

    std::uint64_t size_;
    int node_ = -1;
    int dmabuf_ = -1;
    std::uint32_t handle_ = 0;
    std::uint64_t gpu_address_ = 0;
};

/// A small buffer of the guest's GPU, exported without write access. The caller closes it.
int read_only_dmabuf();

} // namespace test
