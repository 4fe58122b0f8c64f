// SPDX-License-Identifier: MIT
// Queries that only amdgpu can answer. They may be called for any device. If the device does not
// use amdgpu, or this user cannot open its render node, they return false and do not throw.
#pragma once

#include <p2p/address.hpp>
#include <p2p/internal/fd.hpp>

#include <memory>

namespace p2p::detail::amdgpu {

bool is_integrated(const PciAddress& gpu);

/// Whether VRAM is divided between partitions of the GPU, as an MI300's can be.
bool has_partitioned_memory(const PciAddress& gpu);

/// Throws unless the dma-buf was created in VRAM, and is neither compressed nor encrypted.
void check_plain_vram(const PciAddress& gpu, int dmabuf);

/// Detects a GPU reset that erased VRAM. amdgpu sends no notification of such a reset, but it has a
/// counter of them.
class ResetWatch {
public:
    ResetWatch() = default;
    explicit ResetWatch(const PciAddress& gpu);

    /// Returns whether VRAM has been erased since this object was constructed.
    [[nodiscard]] bool vram_was_lost() const;

private:
    std::shared_ptr<const Fd> node_; ///< shared by all instances for the same GPU
    std::uint32_t losses_ = 0;
};

} // namespace p2p::detail::amdgpu
