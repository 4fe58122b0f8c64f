// SPDX-License-Identifier: MIT
#include "abi.hpp"

#include <p2p/internal/gpu_calls.hpp>

// These leave out HIP's overloads for C++.
#define __HIP_PLATFORM_AMD__          // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__ // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

using namespace p2p::detail::gpu;

#define COMPARE(member, hip, cuda, ...) SAME_FUNCTION(hip, __VA_ARGS__)
P2P_GPU_FUNCTIONS(COMPARE)
P2P_COMPILER_FUNCTIONS(COMPARE)
#ifdef WRONG_ROW
SAME_FUNCTION(hipFree, unsigned)
#endif

SAME_VALUE(out_of_memory, hipErrorOutOfMemory);
SAME_VALUE(not_ready, hipErrorNotReady);
SAME_VALUE(stream_non_blocking, hipStreamNonBlocking);
SAME_VALUE(capture_thread_local, hipStreamCaptureModeThreadLocal);
SAME_VALUE(capture_relaxed, hipStreamCaptureModeRelaxed);
SAME_VALUE(hip_copy_on_device, hipMemcpyDeviceToDevice);
SAME_VALUE(event_without_timing, hipEventDisableTiming);
SAME_VALUE(host_portable_and_mapped, hipHostMallocPortable | hipHostMallocMapped);
SAME_VALUE(host_portable_and_mapped, hipHostRegisterPortable | hipHostRegisterMapped);
SAME_VALUE(hip_host_coherent, hipHostMallocCoherent);
SAME_VALUE(hip_device_uncached, hipDeviceMallocUncached);
SAME_VALUE(hip_event_external, hipEventRecordExternal);

SAME_VALUE(ExternalMemory().type, hipExternalMemoryHandleTypeOpaqueFd);
SAME_VALUE(sizeof(ExternalMemory), sizeof(hipExternalMemoryHandleDesc));
SAME_MEMBER(ExternalMemory, fd, hipExternalMemoryHandleDesc, handle.fd);
SAME_MEMBER(ExternalMemory, size, hipExternalMemoryHandleDesc, size);
SAME_VALUE(sizeof(ExternalRange), sizeof(hipExternalMemoryBufferDesc));
SAME_MEMBER(ExternalRange, size, hipExternalMemoryBufferDesc, size);
