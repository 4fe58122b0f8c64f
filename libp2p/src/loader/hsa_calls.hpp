// SPDX-License-Identifier: MIT
// The parts of the HSA runtime (ROCr) that libp2p uses. The functions, constants and layouts here
// are part of its ABI. tests/libp2p/tables compares them with its own headers.
#pragma once

#include <p2p/internal/function.hpp>

namespace p2p::detail::hsa {

/// An agent or a memory pool.
using Handle = std::uint64_t;
using Visitor = int (*)(Handle, void*);

enum class AgentInfo { name = 0, device = 17, bdf = 0xA006, hdp_flush = 0xA00E, domain = 0xA00F };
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

} // namespace p2p::detail::hsa
