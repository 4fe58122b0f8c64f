// SPDX-License-Identifier: MIT
#pragma once

#include "guest.hpp"

#include <amdgpu_drm.h>
#include <sim_amdgpu.h>

namespace test {

/// A buffer of the guest's GPU, with the GPU driver's own view of its bytes.
class Buffer {
public:
    static constexpr std::uint64_t contiguous =
        AMDGPU_GEM_CREATE_CPU_ACCESS_REQUIRED | AMDGPU_GEM_CREATE_VRAM_CONTIGUOUS;

    /// `flags` and `domain` are amdgpu's. There the buffer also gets a GPU address.
    explicit Buffer(std::uint64_t size, std::uint64_t flags = contiguous,
                    std::uint64_t domain = AMDGPU_GEM_DOMAIN_VRAM);
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    [[nodiscard]] p2p::VramSource at(std::uint64_t offset = 0) const;
    /// Without the GPU address, so that amd_rdma cannot serve.
    [[nodiscard]] p2p::VramSource dmabuf() const { return {dmabuf_}; }

    void write(std::span<const std::byte> bytes, std::uint64_t offset = 0) const;
    [[nodiscard]] Bytes read(std::uint64_t offset, std::uint64_t length) const;
    [[nodiscard]] Bytes read() const { return read(0, size_); }

    /// Simulator only.
    [[nodiscard]] sim_amdgpu_where where() const;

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

/// Binds the simulator anew with other sizes, and puts it back.
[[nodiscard]] Restore resize_gpu(unsigned bar_mb, unsigned vram_mb);

} // namespace test
