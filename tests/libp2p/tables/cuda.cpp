// SPDX-License-Identifier: MIT
#include "abi.hpp"

#include <p2p/internal/gpu_calls.hpp>

#include <cuda.h>
#include <nvrtc.h>

using namespace p2p::detail::gpu;

#define COMPARE(member, hip, cuda, ...) SAME_FUNCTION(cuda, __VA_ARGS__)
P2P_GPU_FUNCTIONS(COMPARE)
P2P_COMPILER_FUNCTIONS(COMPARE)

SAME_VALUE(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(not_ready, CUDA_ERROR_NOT_READY);
SAME_VALUE(stream_non_blocking, CU_STREAM_NON_BLOCKING);
SAME_VALUE(capture_thread_local, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
SAME_VALUE(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(event_without_timing, CU_EVENT_DISABLE_TIMING);
SAME_VALUE(host_portable_and_mapped, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
SAME_VALUE(host_portable_and_mapped, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
SAME_VALUE(cuda_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(cuda_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

SAME_VALUE(sizeof(OverlappingLaunch), sizeof(CUlaunchConfig));
SAME_MEMBER(OverlappingLaunch, stream, CUlaunchConfig, hStream);
SAME_MEMBER(OverlappingLaunch, attributes, CUlaunchConfig, attrs);
SAME_MEMBER(OverlappingLaunch, count, CUlaunchConfig, numAttrs);
SAME_VALUE(sizeof(OverlappingLaunch::Attribute), sizeof(CUlaunchAttribute));
SAME_MEMBER(OverlappingLaunch::Attribute, value, CUlaunchAttribute, value);
SAME_VALUE(OverlappingLaunch::allowed.id, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
