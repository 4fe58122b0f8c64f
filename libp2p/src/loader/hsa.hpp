// SPDX-License-Identifier: MIT
// The HSA runtime (ROCr), and what libp2p asks it about GPUs and their memory. The table, constants
// and layouts are part of its ABI, and tests/libp2p/tables compares them with its own headers.
#pragma once

#include <p2p/gpu.hpp>
#include <p2p/internal/fd.hpp>
#include <p2p/internal/function.hpp>

namespace p2p::detail::hsa {

/// An agent or a memory pool.
using Handle = std::uint64_t;
using Visitor = int (*)(Handle, void*);

enum class AgentInfo { name = 0, device = 17, bdf = 0xA006, hdp_flush = 0xA00E, domain = 0xA00F };
enum class SystemInfo { interface_major = 0x207, interface_minor };
enum class PoolInfo { segment, flags };
enum class PointerType { unknown, allocated, locked, graphics, ipc, reserved, vmem };

inline constexpr std::uint32_t device_gpu = 1;
inline constexpr std::uint32_t global_segment = 0;
inline constexpr std::uint32_t coarse_grained = 4;
inline constexpr std::uint32_t extended_fine_grained = 8;
inline constexpr std::uint32_t allocate_contiguous = 2;
inline constexpr std::uint32_t allocate_uncached = 8;

/// The members of hsa_amd_pointer_info_t up to and including `agentOwner`.
struct PointerInfo {
    std::uint32_t size = sizeof(PointerInfo);
    PointerType type = PointerType::unknown;
    std::uintptr_t agent_base = 0;
    std::uintptr_t host_base = 0;
    std::size_t length = 0;
    void* user_data = nullptr;
    Handle owner = 0;
};

// clang-format off
#define P2P_HSA_FUNCTIONS(X) \
    X(status_name, hsa_status_string, int, const char**) \
    X(initialise, hsa_init) \
    X(system_info, hsa_system_get_info, SystemInfo, void*) \
    X(visit_agents, hsa_iterate_agents, Visitor, void*) \
    X(agent_info, hsa_agent_get_info, Handle, AgentInfo, void*) \
    X(visit_pools, hsa_amd_agent_iterate_memory_pools, Handle, Visitor, void*) \
    X(pool_info, hsa_amd_memory_pool_get_info, Handle, PoolInfo, void*) \
    X(allocate, hsa_amd_memory_pool_allocate, Handle, std::size_t, std::uint32_t, void**) \
    X(free, hsa_amd_memory_pool_free, void*) \
    X(pointer_info, hsa_amd_pointer_info, \
      const void*, PointerInfo*, void* (*)(std::size_t), std::uint32_t*, Handle**) \
    X(export_dmabuf, hsa_amd_portable_export_dmabuf, \
      const void*, std::size_t, int*, std::uint64_t*) \
    X(map_dmabuf, hsa_amd_interop_map_buffer, \
      std::uint32_t, Handle*, int, std::uint32_t, std::size_t*, void**, std::size_t*, const void**) \
    X(unmap_dmabuf, hsa_amd_interop_unmap_buffer, void*)
// clang-format on

struct Calls {
#define P2P_HSA_MEMBER(member, name, ...) Function<__VA_ARGS__> member;
    P2P_HSA_FUNCTIONS(P2P_HSA_MEMBER)
};

/// Throws Reason::no_rocm if the process has not loaded the runtime.
const Calls& calls();

/// Loads and initialises the runtime. It stays loaded until the process exits.
void start();

/// Returns whether the runtime knows `allocate_uncached`. Older ones ignore it.
bool has_uncached_flag();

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
