// SPDX-License-Identifier: MIT
// What only amdgpu can tell. Each question may be put of any device. Where that is not amdgpu's, or
// its render node is closed to this user, the answer is the harmless one.
#pragma once

#include "fd.hpp"

#include <p2p/address.hpp>

#include <memory>

namespace p2p::detail::amdgpu {

bool is_integrated(const PciAddress& gpu);

/// Whether VRAM is divided between partitions of the GPU, as an MI300's can be.
bool has_partitioned_memory(const PciAddress& gpu);

/// Throws unless the GPU's dma-buf was created as plain bytes in VRAM.
void check_plain_vram(const PciAddress& gpu, int dmabuf);

/// amdgpu tells nobody of a reset, but counts those that lost VRAM.
class ResetWatch {
public:
    ResetWatch() = default;
    explicit ResetWatch(const PciAddress& gpu);

    /// Since the watch was made.
    [[nodiscard]] bool vram_was_lost() const;

private:
    std::shared_ptr<const Fd> node_; ///< one for all watches of a GPU
    std::uint32_t losses_ = 0;
};

} // namespace p2p::detail::amdgpu
