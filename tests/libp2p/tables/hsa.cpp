// SPDX-License-Identifier: MIT
#include "loader/hsa.hpp"
#include "abi.hpp"

#include <hsa/hsa_ext_amd.h>

using namespace p2p::detail::hsa;

#define COMPARE(member, name, ...) SAME_FUNCTION(name, __VA_ARGS__)
P2P_HSA_FUNCTIONS(COMPARE)

SAME_VALUE(AgentInfo::name, HSA_AGENT_INFO_NAME);
SAME_VALUE(AgentInfo::device, HSA_AGENT_INFO_DEVICE);
SAME_VALUE(AgentInfo::bdf, HSA_AMD_AGENT_INFO_BDFID);
SAME_VALUE(AgentInfo::hdp_flush, HSA_AMD_AGENT_INFO_HDP_FLUSH);
SAME_VALUE(AgentInfo::domain, HSA_AMD_AGENT_INFO_DOMAIN);
SAME_VALUE(SystemInfo::interface_major, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR);
SAME_VALUE(SystemInfo::interface_minor, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR);
SAME_VALUE(PoolInfo::segment, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
SAME_VALUE(PoolInfo::flags, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
SAME_VALUE(PointerType::unknown, HSA_EXT_POINTER_TYPE_UNKNOWN);
SAME_VALUE(PointerType::allocated, HSA_EXT_POINTER_TYPE_HSA);
SAME_VALUE(PointerType::locked, HSA_EXT_POINTER_TYPE_LOCKED);
SAME_VALUE(PointerType::graphics, HSA_EXT_POINTER_TYPE_GRAPHICS);
SAME_VALUE(PointerType::ipc, HSA_EXT_POINTER_TYPE_IPC);
SAME_VALUE(PointerType::reserved, HSA_EXT_POINTER_TYPE_RESERVED_ADDR);
SAME_VALUE(PointerType::vmem, HSA_EXT_POINTER_TYPE_HSA_VMEM);
SAME_VALUE(device_gpu, HSA_DEVICE_TYPE_GPU);
SAME_VALUE(global_segment, HSA_AMD_SEGMENT_GLOBAL);
SAME_VALUE(coarse_grained, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
SAME_VALUE(extended_fine_grained, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED);
SAME_VALUE(allocate_contiguous, HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG);
SAME_VALUE(allocate_uncached, HSA_AMD_MEMORY_POOL_UNCACHED_FLAG);

SAME_MEMBER(PointerInfo, type, hsa_amd_pointer_info_t, type);
SAME_MEMBER(PointerInfo, agent_base, hsa_amd_pointer_info_t, agentBaseAddress);
SAME_MEMBER(PointerInfo, length, hsa_amd_pointer_info_t, sizeInBytes);
SAME_MEMBER(PointerInfo, owner, hsa_amd_pointer_info_t, agentOwner);
