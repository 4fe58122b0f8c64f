// SPDX-License-Identifier: MIT
// Queries that only amdgpu can answer. They may be called for any device. If the device does not
// use amdgpu, or this user cannot open its render node, they return false and do not throw.
#pragma once

#include <p2p/address.hpp>

#include <functional>

namespace p2p::detail::amdgpu {

bool is_integrated(const PciAddress& gpu);

/// Whether VRAM is divided between partitions of the GPU, as an MI300's can be.
bool has_partitioned_memory(const PciAddress& gpu);

/// Throws unless the dma-buf was created in VRAM, and is neither compressed nor encrypted.
void check_plain_vram(const PciAddress& gpu, int dmabuf);

/// Returns a function that tells whether a reset has erased the GPU's VRAM since. amdgpu sends no
/// notification of such a reset, but it has a counter of them.
std::function<bool()> watch_resets(const PciAddress& gpu);

} // namespace p2p::detail::amdgpu
