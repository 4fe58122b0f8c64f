// SPDX-License-Identifier: MIT
// HIP and CUDA's driver API, which are mostly the same calls under different names. The functions,
// constants and layouts here are part of their ABIs. tests/libp2p/tables compares them with the
// runtimes' own headers.
#pragma once

#include <p2p/internal/function.hpp>
#include <p2p/stream_ring.hpp>

#include <array>

namespace p2p::detail::gpu {

/// Any handle of the runtime, or an address on the GPU.
using Handle = void*;

inline constexpr int out_of_memory = 2;
inline constexpr int not_ready = 600;
inline constexpr std::uintptr_t legacy_stream = 1;
inline constexpr std::uintptr_t per_thread_stream = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr int capture_thread_local = 1;
inline constexpr int capture_relaxed = 2;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_portable_and_mapped = 3;
inline constexpr unsigned hip_host_coherent = 0x4000'0000;
inline constexpr unsigned hip_device_uncached = 3;
inline constexpr unsigned hip_event_external = 1;
inline constexpr int hip_copy_on_device = 3;
inline constexpr int cuda_capability_major = 75;
inline constexpr int cuda_capability_minor = 76;

/// hipExternalMemoryHandleDesc, for a dma-buf
struct ExternalMemory {
    int type = 1;
    alignas(void*) int fd = -1;
    void* windows_name = nullptr;
    std::uint64_t size = 0;
    unsigned flags = 0;
    std::array<unsigned, 16> reserved = {};
};

/// hipExternalMemoryBufferDesc
struct ExternalRange {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    unsigned flags = 0;
    std::array<unsigned, 16> reserved = {};
};

/// A CUlaunchConfig for one work-item, with programmatic dependent launch.
struct OverlappingLaunch {
    /// CUlaunchAttribute
    struct Attribute {
        int id;
        alignas(8) std::array<int, 16> value;
    };
    static constexpr Attribute allowed = {6, {1}};

    std::array<unsigned, 6> sizes = {1, 1, 1, 1, 1, 1};
    unsigned shared_memory = 0;
    Handle stream = nullptr;
    const Attribute* attributes = &allowed;
    unsigned count = 1;
};

// Each row has our name, HIP's, CUDA's, and the parameters. `none` marks what a runtime lacks.
// clang-format off
#define P2P_GPU_FUNCTIONS(X) \
    X(status_name, hipDrvGetErrorName, cuGetErrorName, int, const char**) \
    X(initialise, hipInit, cuInit, unsigned) \
    X(version, none, cuDriverGetVersion, int*) \
    X(count_devices, hipGetDeviceCount, cuDeviceGetCount, int*) \
    X(current_device, hipGetDevice, cuCtxGetDevice, int*) \
    X(select_device, hipSetDevice, none, int) \
    X(device_of_index, none, cuDeviceGet, int*, int) \
    X(device_name, hipDeviceGetName, cuDeviceGetName, char*, int, int) \
    X(device_attribute, none, cuDeviceGetAttribute, int*, int, int) \
    X(finish_device, hipDeviceSynchronize, cuCtxSynchronize) \
    X(retain_context, none, cuDevicePrimaryCtxRetain, Handle*, int) \
    X(release_context, none, cuDevicePrimaryCtxRelease_v2, int) \
    X(current_context, none, cuCtxGetCurrent, Handle*) \
    X(push_context, none, cuCtxPushCurrent_v2, Handle) \
    X(pop_context, none, cuCtxPopCurrent_v2, Handle*) \
    X(context_of_stream, none, cuStreamGetCtx, Handle, Handle*) \
    X(allocate, hipMalloc, cuMemAlloc_v2, Handle*, std::size_t) \
    X(allocate_as, hipExtMallocWithFlags, none, Handle*, std::size_t, unsigned) \
    X(free, hipFree, cuMemFree_v2, Handle) \
    X(allocate_host, hipHostMalloc, cuMemHostAlloc, void**, std::size_t, unsigned) \
    X(free_host, hipHostFree, cuMemFreeHost, void*) \
    X(register_host, hipHostRegister, cuMemHostRegister_v2, void*, std::size_t, unsigned) \
    X(unregister_host, hipHostUnregister, cuMemHostUnregister, void*) \
    X(pointer_of_host, hipHostGetDevicePointer, cuMemHostGetDevicePointer_v2, \
      Handle*, void*, unsigned) \
    X(import_memory, hipImportExternalMemory, none, Handle*, const ExternalMemory*) \
    X(map_import, hipExternalMemoryGetMappedBuffer, none, Handle*, Handle, const ExternalRange*) \
    X(destroy_import, hipDestroyExternalMemory, none, Handle) \
    X(upload, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, Handle, const void*, std::size_t, Handle) \
    X(download, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, void*, Handle, std::size_t, Handle) \
    X(copy, hipMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, Handle, Handle, std::size_t, Handle) \
    X(copy_rows, hipMemcpy2DAsync, none, \
      void*, std::size_t, const void*, std::size_t, std::size_t, std::size_t, int, Handle) \
    X(load_module, hipModuleLoadData, cuModuleLoadData, Handle*, const void*) \
    X(unload_module, hipModuleUnload, cuModuleUnload, Handle) \
    X(find_kernel, hipModuleGetFunction, cuModuleGetFunction, Handle*, Handle, const char*) \
    X(launch, hipModuleLaunchKernel, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, unsigned, Handle, void**, void**) \
    X(launch_as, none, cuLaunchKernelEx, const OverlappingLaunch*, Handle, void**, void**) \
    X(launch_on_host, hipLaunchHostFunc, cuLaunchHostFunc, Handle, void (*)(void*), void*) \
    X(create_stream, hipStreamCreateWithFlags, cuStreamCreate, Handle*, unsigned) \
    X(destroy_stream, hipStreamDestroy, cuStreamDestroy_v2, Handle) \
    X(finish_stream, hipStreamSynchronize, cuStreamSynchronize, Handle) \
    X(query_stream, hipStreamQuery, cuStreamQuery, Handle) \
    X(wait_for_event, hipStreamWaitEvent, cuStreamWaitEvent, Handle, Handle, unsigned) \
    X(wait_for_value, none, cuStreamWaitValue32_v2, Handle, Handle, std::uint32_t, unsigned) \
    X(write_value, hipStreamWriteValue32, cuStreamWriteValue32_v2, \
      Handle, Handle, std::uint32_t, unsigned) \
    X(create_event, hipEventCreateWithFlags, cuEventCreate, Handle*, unsigned) \
    X(destroy_event, hipEventDestroy, cuEventDestroy_v2, Handle) \
    X(query_event, hipEventQuery, cuEventQuery, Handle) \
    X(record_event, hipEventRecord, cuEventRecord, Handle, Handle) \
    X(record_event_as, hipEventRecordWithFlags, none, Handle, Handle, unsigned) \
    X(capture_status, hipStreamIsCapturing, cuStreamIsCapturing, Handle, int*) \
    X(begin_capture, hipStreamBeginCapture, cuStreamBeginCapture_v2, Handle, int) \
    X(end_capture, hipStreamEndCapture, cuStreamEndCapture, Handle, Handle*) \
    X(graph_nodes, hipGraphGetNodes, cuGraphGetNodes, Handle, Handle*, std::size_t*) \
    X(destroy_graph, hipGraphDestroy, cuGraphDestroy, Handle) \
    X(destroy_instance, hipGraphExecDestroy, cuGraphExecDestroy, Handle) \
    X(instantiate_graph, hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, \
      Handle*, Handle, unsigned long long) \
    X(launch_graph, hipGraphLaunch, cuGraphLaunch, Handle, Handle)

#define P2P_COMPILER_FUNCTIONS(X) \
    X(create, hiprtcCreateProgram, nvrtcCreateProgram, \
      Handle*, const char*, const char*, int, const char**, const char**) \
    X(compile, hiprtcCompileProgram, nvrtcCompileProgram, Handle, int, const char**) \
    X(log_size, hiprtcGetProgramLogSize, nvrtcGetProgramLogSize, Handle, std::size_t*) \
    X(log, hiprtcGetProgramLog, nvrtcGetProgramLog, Handle, char*) \
    X(code_size, hiprtcGetCodeSize, nvrtcGetCUBINSize, Handle, std::size_t*) \
    X(code, hiprtcGetCode, nvrtcGetCUBIN, Handle, char*) \
    X(destroy, hiprtcDestroyProgram, nvrtcDestroyProgram, Handle*)
// clang-format on

#define P2P_GPU_MEMBER(member, hip, cuda, ...) Function<__VA_ARGS__> member;

struct Calls {
    P2P_GPU_FUNCTIONS(P2P_GPU_MEMBER)
};

/// hipRTC or NVRTC
struct CompilerCalls {
    P2P_COMPILER_FUNCTIONS(P2P_GPU_MEMBER)
};

/// Returns whether the process has loaded the runtime.
P2P_API bool is_loaded(GpuApi api);

/// Loads the runtime, for a program that links against none. Throws if it is not installed.
P2P_API void load(GpuApi api);

/// Throws if the process has not loaded HIP, of which it may have several versions. There is only
/// one CUDA driver, so that is loaded on demand.
P2P_API const Calls& calls(GpuApi api);

} // namespace p2p::detail::gpu
