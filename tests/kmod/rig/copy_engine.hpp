// SPDX-License-Identifier: MIT
#pragma once

#include <amdgpu.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace test {

/// Drives the GPU's SDMA engine through the stock amdgpu, as a graphics driver would. The engine
/// accesses a buffer through the GPU's page tables, independently of the BAR and of gpup2p.
class CopyEngine {
public:
    explicit CopyEngine(int node);
    CopyEngine(const CopyEngine&) = delete;
    CopyEngine& operator=(const CopyEngine&) = delete;
    ~CopyEngine();

    void read(int dmabuf, std::uint64_t offset, std::span<std::byte> to);
    void write(int dmabuf, std::uint64_t offset, std::span<const std::byte> from);
    /// Submits the packets, and waits for them.
    void run(std::vector<std::uint32_t> packets);

private:
    struct Mapped {
        amdgpu_bo_handle buffer;
        amdgpu_va_handle range;
        std::uint64_t address;
        std::byte* bytes = nullptr;
    };

    Mapped& map(amdgpu_bo_handle buffer, std::uint64_t size);
    Mapped in_ram(std::uint64_t size);
    std::uint64_t address_of(int dmabuf);
    void copy(std::uint64_t to, std::uint64_t from, std::uint64_t size);

    amdgpu_device_handle device_ = nullptr;
    amdgpu_context_handle context_ = nullptr;
    std::vector<Mapped> mapped_;
};

} // namespace test
