// SPDX-License-Identifier: MIT
// The little of ROCr's C interface that we use. Its numbers and layouts are part of its ABI.
#pragma once

#include "fd.hpp"

#include <p2p/gpu.hpp>

namespace p2p::detail::hsa {

/// An agent or a memory pool.
using Handle = std::uint64_t;

enum class AgentInfo : int { device = 17, bdf = 0xA006, hdp_flush = 0xA00E, domain = 0xA00F };

inline constexpr int missing_function = -1;

/// Throws Reason::no_rocm unless the process has loaded the runtime. Null if it lacks `name`.
void* symbol(const char* name);
/// Loads the runtime and starts it, for the rest of the process.
void start();

/// Returns the hsa_status_t, which is 0 for success.
template <typename... Args>
int call(const char* name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(symbol(name));
    return function != nullptr ? function(args...) : missing_function;
}

/// A callback for the runtime's iterations.
int collect(Handle handle, std::vector<Handle>* into);

PciAddress address_of(Handle agent);
/// The agents of a GPU: one for each of its partitions.
std::vector<Handle> agents_at(const PciAddress& gpu);

/// The GPU whose VRAM `pointer` lies in, as far as the runtime knows. Throws if there is none.
Handle owner_of(const void* pointer);
/// Throws unless the range lies in one ordinary allocation of VRAM. Of any other kind of memory, an
/// export would crash the runtime, and amd_rdma the kernel.
void check_allocation(const void* pointer, std::uint64_t size);

/// A range in every form that the runtime can give.
struct Exported {
    Exported(const void* pointer, std::uint64_t size);

    VramSource source;
    Fd dmabuf;  ///< none if the runtime or the kernel cannot export
    int status; ///< of the export
};

} // namespace p2p::detail::hsa
