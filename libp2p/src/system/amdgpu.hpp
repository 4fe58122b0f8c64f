// SPDX-License-Identifier: MIT
// Queries that only amdgpu can answer. They may be called for any device. If the device does not
// use amdgpu, or this user cannot open its render node, they return false and do not throw.
#pragma once

#include "base/worker.hpp"

#include <p2p/address.hpp>

#include <functional>
#include <map>

namespace p2p::detail::amdgpu {

bool is_integrated(const PciAddress& gpu);

/// Whether VRAM is divided between partitions of the GPU, as an MI300's can be.
bool has_partitioned_memory(const PciAddress& gpu);

/// Throws unless the dma-buf was created in VRAM, and is neither compressed nor encrypted.
void check_plain_vram(const PciAddress& gpu, int dmabuf);

/// Returns a function that tells whether a reset has erased the GPU's VRAM since. amdgpu sends no
/// notification of such a reset, but it has a counter of them.
std::function<bool()> watch_resets(const PciAddress& gpu);

/// Calls a function, from a thread of its own, when a reset has erased the VRAM of one of its GPUs.
class ResetWatch {
public:
    explicit ResetWatch(std::function<void()> on_loss) : on_loss_(std::move(on_loss)) {}

    /// Only one thread at a time may call this.
    void add(const PciAddress& gpu);

private:
    std::function<void()> on_loss_;
    std::map<PciAddress, Worker> workers_;
};

} // namespace p2p::detail::amdgpu
