// SPDX-License-Identifier: MIT
// What libp2p asks the HSA runtime about GPUs and their memory.
#pragma once

#include "loader/hsa_calls.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/fd.hpp>

namespace p2p::detail::hsa {

/// Loads and initialises the runtime. It stays loaded until the process exits.
void start();

/// Returns the name of a GPU's architecture, such as "gfx90a".
std::string name_of(Handle agent);
PciAddress address_of(Handle agent);
/// Returns the agents of a GPU. There is one for each of its partitions.
std::vector<Handle> agents_at(const PciAddress& gpu);
/// Returns the agent's pools of global memory that have one of these flags.
std::vector<Handle> pools_of(Handle agent, std::uint32_t flags);
/// Allocates from a pool. Returns null if that fails.
std::shared_ptr<void> allocate(Handle pool, std::size_t size, std::uint32_t flags);

/// Returns the GPU whose VRAM contains `pointer`, according to the runtime. Throws if there is
/// none.
Handle owner_of(const void* pointer);
/// Throws unless the range is inside one ordinary VRAM allocation. With any other kind of memory,
/// exporting it would crash the runtime, and amd_rdma would crash the Linux kernel.
void check_allocation(const void* pointer, std::uint64_t size);

/// Describes a range of ROCm memory by its GPU address and, if it can be exported, by a dma-buf.
struct Exported {
    Exported(const void* pointer, std::uint64_t size);

    VramSource source;
    Fd dmabuf;  ///< not open if the runtime or the Linux kernel cannot export
    int status; ///< the hsa_status_t of the export
};

} // namespace p2p::detail::hsa
