// SPDX-License-Identifier: MIT
#pragma once

#include "amdgpu.hpp"

#include <amdgpu_drm.h>

namespace test {

/// How amdgpu is asked for a buffer.
struct BufferKind {
    std::uint64_t flags = AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED;
    std::uint64_t domain = AMDGPU_GEM_DOMAIN_VRAM;
    bool one_block = true;
};

int open_gpu();
/// Gives a GEM handle.
std::uint32_t create_buffer(int node, std::uint64_t size, const BufferKind& kind = {});

/// A buffer of the guest's GPU, with that GPU's own view of its bytes: on the stock amdgpu, its
/// copy engine reads and writes them.
class Buffer {
public:
    /// On the simulator it also gets a GPU address.
    explicit Buffer(std::uint64_t size, const BufferKind& kind = {});
    /// Another handle to amdgpu's `dmabuf`.
    Buffer(int dmabuf, std::uint64_t size);
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    [[nodiscard]] p2p::VramSource at(std::uint64_t offset = 0) const;
    /// Without the GPU address, so that amd_rdma cannot serve.
    [[nodiscard]] p2p::VramSource dmabuf() const { return {dmabuf_}; }

    void write(std::span<const std::byte> bytes, std::uint64_t offset = 0) const;
    [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t length) const;
    [[nodiscard]] Bytes read() const { return read(0, size_); }

    /// Not on qxl.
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
