// SPDX-License-Identifier: MIT
/// @file
/// Finding GPUs, and allocating buffers from their drivers.
#pragma once

#include <p2p/peer.hpp>

namespace p2p {

/// Identifies the first byte of a range of VRAM. Give both the dma-buf and the GPU address if you
/// know both, because different routes need different ones.
struct VramSource {
    /// The buffer's dma-buf descriptor, or -1. It is only borrowed for the duration of the call.
    int dmabuf = -1;
    /// The byte's offset in `dmabuf`.
    std::uint64_t offset = 0;
    /// The same byte's address in this process's ROCm address space, or 0.
    std::uint64_t gpu_address = 0;
};

/// A buffer from a GPU's driver. It is not known to be in VRAM until a `Pin` has verified that.
class P2P_API GpuBuffer {
public:
    /// A `GpuBuffer` can be moved but not copied.
    GpuBuffer(GpuBuffer&&) noexcept = default;
    GpuBuffer& operator=(GpuBuffer&&) noexcept = default;

    /// Identifies the byte at `offset`, for `Pin::vram()` or `Marker::vram()`. The result is valid
    /// while the buffer exists.
    /// @throws Error with `bad_range` if `offset` is beyond the buffer.
    [[nodiscard]] VramSource source(std::uint64_t offset = 0) const;

    /// Returns the size in bytes, which is at least the size that was requested.
    [[nodiscard]] std::uint64_t size() const { return size_; }

private:
    friend detail::Access;
    P2P_LOCAL GpuBuffer(VramSource source, std::uint64_t size, std::shared_ptr<void> owner);

    VramSource source_;
    std::uint64_t size_;
    std::shared_ptr<void> owner_;
};

/// Describes a PCI device that has a DRM driver. It is a plain value, and keeps no file open.
struct P2P_API Gpu {
    /// The GPU's PCI address.
    PciAddress address;
    /// The name of its driver, such as `amdgpu`.
    std::string driver;
    /// The device file through which buffers are allocated.
    std::string node;
    /// The BAR through which its VRAM is reached.
    Aperture aperture;

    /// Returns all GPUs of the machine.
    static std::vector<Gpu> list();

    /// Finds a GPU by its PCI address, or by `vendor:device` in hexadecimal.
    /// @throws Error with `bad_argument`, `no_device`, `ambiguous` or `no_gpu`.
    static Gpu find(std::string_view selector);

    /// Returns the GPU that `GPUP2P_GPU` names, or otherwise the best one for the card. It prefers
    /// a discrete GPU with amdgpu, then another discrete one, then an integrated one, and then a
    /// management or emulated display. Among equals it prefers the card's NUMA node, and then the
    /// fewest PCIe bridges. A GPU whose device file is missing comes last. For the software peer,
    /// it returns a stand-in whose driver is `software`.
    /// @throws Error with `no_gpu` if there is none.
    static Gpu nearest(const Peer& peer);

    /// Returns whether the GPU is part of an AMD CPU (an APU), whose memory is system RAM.
    [[nodiscard]] bool integrated() const;

    /// Allocates CPU-visible VRAM without pinning it. A buffer of up to half the BAR is one block,
    /// if the driver can find one.
    /// @throws Error with `bad_range`, `bar_too_small`, `allocation_failed` or `permission`.
    [[nodiscard]] GpuBuffer allocate(std::uint64_t size) const;
};

} // namespace p2p
