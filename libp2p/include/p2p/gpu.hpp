// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/peer.hpp>

namespace p2p {

/// Where a range of VRAM starts. Give both forms where both are known: routes differ in their need.
struct VramSource {
    int dmabuf = -1;               ///< borrowed, and only for the call
    std::uint64_t offset = 0;      ///< in `dmabuf`
    std::uint64_t gpu_address = 0; ///< of the same byte, in this process's ROCm address space
};

/// A buffer from a GPU's driver. Nothing says that it is in VRAM until a Pin has proven it.
class P2P_API GpuBuffer {
public:
    GpuBuffer(GpuBuffer&&) noexcept = default;
    GpuBuffer& operator=(GpuBuffer&&) noexcept = default;
    GpuBuffer(const GpuBuffer&) = delete;
    GpuBuffer& operator=(const GpuBuffer&) = delete;
    ~GpuBuffer() = default;

    [[nodiscard]] VramSource source(std::uint64_t offset = 0) const;
    /// At least what was asked for.
    [[nodiscard]] std::uint64_t size() const { return size_; }

private:
    friend detail::Access;
    P2P_LOCAL GpuBuffer(VramSource source, std::uint64_t size, std::shared_ptr<void> owner);

    VramSource source_;
    std::uint64_t size_;
    std::shared_ptr<void> owner_;
};

/// A PCI device with a DRM driver. A plain value: it holds nothing open.
struct P2P_API Gpu {
    PciAddress address;
    std::string driver;
    std::string node; ///< the device file through which buffers are allocated
    Aperture aperture;

    static std::vector<Gpu> list();
    /// By PCI address or "vendor:device".
    static Gpu find(std::string_view selector);
    /// The GPU that GPUP2P_GPU names; or else the one fewest bridges away, with amdgpu before other
    /// drivers, and a card before an integrated GPU.
    static Gpu nearest(const Peer& peer);

    /// Whether it is part of an AMD CPU (an APU), so that its memory is system RAM.
    [[nodiscard]] bool integrated() const;

    /// CPU-visible VRAM. Up to half the BAR, it is one block if the driver can find one.
    [[nodiscard]] GpuBuffer allocate(std::uint64_t size) const;
};

} // namespace p2p
