// SPDX-License-Identifier: MIT
// The library can be loaded in two ways. As an OpenCL layer, it receives the dispatch table `next`
// from the loader. With LD_PRELOAD, the program calls its cl* functions directly, and `next` is
// filled with the loader's functions on first use. If both are used, the table that the layer
// receives replaces the loader's functions in `next`, so each call still passes through only once.
#include "runtime.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

// clang-format off
#define HOOKED(X) \
    X(clGetPlatformInfo) X(clGetDeviceInfo) X(clCreateContext) X(clCreateContextFromType) \
    X(clGetExtensionFunctionAddress) X(clGetExtensionFunctionAddressForPlatform) \
    X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage) \
    X(clCreateImageWithProperties) X(clGetMemObjectInfo) \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clEnqueueMigrateMemObjects) \
    X(clEnqueueReadBuffer) X(clEnqueueReadBufferRect) X(clEnqueueWriteBuffer) \
    X(clEnqueueWriteBufferRect) X(clEnqueueCopyBuffer) X(clEnqueueCopyBufferRect) \
    X(clEnqueueFillBuffer) X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage) \
    X(clCreateKernel) X(clCreateKernelsInProgram) X(clCloneKernel) X(clSetKernelArg) \
    X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clEnqueueTask) \
    X(clEnqueueNativeKernel) \
    X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) \
    X(clRetainCommandQueue) X(clReleaseCommandQueue) \
    X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) X(clEnqueueMarker) \
    X(clEnqueueWaitForEvents) X(clFinish) \
    X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clEnqueueCopyImage) X(clEnqueueFillImage) \
    X(clEnqueueMapImage) X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueSVMMap) \
    X(clEnqueueSVMUnmap) X(clEnqueueSVMMigrateMem) X(clEnqueueSVMFree) \
    X(clRetainEvent) X(clReleaseEvent) X(clGetEventInfo) X(clGetEventProfilingInfo) \
    X(clWaitForEvents) X(clSetEventCallback) X(clSetUserEventStatus)

#define CALLED(X) \
    P2P_OPENCL_FUNCTIONS(X) \
    X(clRetainMemObject) X(clGetImageInfo) X(clCreateUserEvent)
// clang-format on

namespace ocl {

namespace {

std::atomic<bool> layered = false;
cl_icd_dispatch ours;

void* find_in_loader(const char* name) {
    if (void* function = ::dlsym(RTLD_NEXT, name))
        return function;
    // A plug-in, such as a Python module, may have loaded the loader outside the global scope.
    return cl::find_in_loader(name);
}

void bind_to_loader() {
    static std::once_flag once;
    std::call_once(once, [] {
#define BIND(name) next.name = reinterpret_cast<decltype(next.name)>(find_in_loader(#name));
        HOOKED(BIND)
        CALLED(BIND)
    });
}

template <auto member, typename Result, typename... Args>
Result first_call(Args... args) {
    bind_to_loader();
    return (next.*member)(args...);
}

constexpr cl_icd_dispatch unbound() {
    cl_icd_dispatch table = {};
#define STUB(name) table.name = first_call<&cl_icd_dispatch::name>;
    HOOKED(STUB)
    CALLED(STUB)
    return table;
}

} // namespace

constinit cl_icd_dispatch next = unbound();

} // namespace ocl

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void* to, size_t* size_to) {
    const ocl::Answer answer = {room, to, size_to};
    if (name == CL_LAYER_API_VERSION)
        return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100});
    return name == CL_LAYER_NAME ? answer("gpup2p") : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* count_to,
                   const cl_icd_dispatch** table_to) {
    using ocl::next, ocl::ours;
    constexpr std::size_t entry = sizeof(void*);
    constexpr std::size_t needed = offsetof(cl_icd_dispatch, clCreateFromGLTexture) / entry;
    // If the layer is listed twice, reject the second initialisation, or it would call itself.
    if (!target || !count_to || !table_to || count < needed || ocl::layered.exchange(true))
        return CL_INVALID_VALUE;

    *count_to = std::min<cl_uint>(count, sizeof next / entry);
    std::memcpy(&next, target, *count_to * entry);
    ours = next;
#define HOOK(name) ours.name = name;
    HOOKED(HOOK)
    *table_to = &ours;
    return CL_SUCCESS;
}

// Khronos's loader has used this entry point since 2026. Older headers do not declare it.
extern "C" [[gnu::visibility("default")]] cl_int
clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch* target, cl_uint* count_to,
                          const cl_icd_dispatch** table_to, const cl_properties* /*properties*/) {
    return clInitLayer(count, target, count_to, table_to);
}

// The loader calls this at shutdown. The layer's threads may still be calling the runtime, so
// nothing is destroyed.
extern "C" [[gnu::visibility("default")]] cl_int clDeinitLayer() { return CL_SUCCESS; }
