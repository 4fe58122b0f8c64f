// SPDX-License-Identifier: MIT
// The parts of the HSA runtime (ROCr) that libp2p uses. The runtime is found at run time. The
// constants and struct layouts that are copied here are part of its ABI.
#pragma once

#include "base/fd.hpp"

#include <p2p/gpu.hpp>

namespace p2p::detail::hsa {

/// An agent or a memory pool.
using Handle = std::uint64_t;

enum class AgentInfo : int {
    name = 0,
    device = 17,
    bdf = 0xA006,
    hdp_flush = 0xA00E,
    domain = 0xA00F
};

inline constexpr int missing_function = -1;

/// Looks up an HSA function, and returns null if it does not exist. Throws Reason::no_rocm if the
/// process has not loaded the runtime.
void* symbol(const char* name);
/// Loads and initialises the runtime. It stays loaded until the process exits.
void start();

/// Returns the hsa_status_t, which is 0 for success.
template <typename... Args>
int call(const char* name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(symbol(name));
    return function != nullptr ? function(args...) : missing_function;
}

/// A callback for the runtime's iterate functions, which appends each handle to `into`.
int collect(Handle handle, std::vector<Handle>* into);

PciAddress address_of(Handle agent);
/// Returns the agents of a GPU. There is one for each of its partitions.
std::vector<Handle> agents_at(const PciAddress& gpu);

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
