// SPDX-License-Identifier: MIT
#include "host_memory.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace ocl {

namespace {

constexpr cl_bitfield location_host_nv = 1;
using CreateBufferNv = cl_mem(CL_API_CALL*)(cl_context, cl_mem_flags, cl_bitfield, std::size_t,
                                            void*, cl_int*);

CreateBufferNv find_create_buffer_nv(cl_context context) {
    const auto platform =
        query<cl_platform_id>(next.clGetDeviceInfo, devices_of(context).at(0), CL_DEVICE_PLATFORM);
    return reinterpret_cast<CreateBufferNv>(
        next.clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV"));
}

struct Trials {
    std::mutex mutex;
    std::map<cl_device_id, bool> in_place;
    /// Outlives each trial's buffer, which the runtime may destroy late.
    alignas(page_size) cl_uint page[page_size / sizeof(cl_uint)] = {};
};

/// A runtime that keeps a copy makes it at first use, and so misses the second value.
bool sees_cpu_writes(cl_context context, cl_device_id device, std::span<cl_uint> page) {
    const auto queue = private_queue(context, device);
    const Mem shared = wrap_memory(context, CL_MEM_READ_WRITE, std::as_writable_bytes(page));
    const Mem copy = create("create a buffer", next.clCreateBuffer, context, CL_MEM_READ_WRITE,
                            sizeof(cl_uint), nullptr);
    for (const cl_uint value : {1U, 2U}) {
        page[0] = value;
        cl_uint seen = 0;
        check(next.clEnqueueCopyBuffer(queue.get(), shared.get(), copy.get(), 0, 0, sizeof seen, 0,
                                       nullptr, nullptr),
              "copy a buffer");
        check(next.clEnqueueReadBuffer(queue.get(), copy.get(), CL_TRUE, 0, sizeof seen, &seen, 0,
                                       nullptr, nullptr),
              "read a buffer");
        if (seen != value)
            return false;
    }
    return true;
}

} // namespace

bool wraps_in_place(cl_context context) {
    auto& trials = immortal<Trials>();
    const std::scoped_lock lock(trials.mutex);
    const auto devices = devices_of(context);
    return std::all_of(devices.begin(), devices.end(), [&](cl_device_id device) {
        if (!trials.in_place.contains(device))
            trials.in_place.emplace(device, sees_cpu_writes(context, device, trials.page));
        return trials.in_place[device];
    });
}

Mem wrap_memory(cl_context context, cl_mem_flags access, std::span<std::byte> memory) {
    // Without this flag ROCm registers the pages as coarse-grained, and the GPU's L2 keeps them.
    const cl_mem_flags coherent = is_rocm(context) ? CL_MEM_SVM_ATOMICS : 0;
    return create("wrap memory in a buffer", next.clCreateBuffer, context,
                  access | coherent | CL_MEM_USE_HOST_PTR, memory.size(), memory.data());
}

bool allocates_in_host(cl_context context) { return find_create_buffer_nv(context) != nullptr; }

HostBuffer allocate_in_host(cl_context context, std::size_t size) {
    Mem mem = create("allocate host memory", find_create_buffer_nv(context), context,
                     CL_MEM_READ_WRITE, location_host_nv, size, nullptr);
    // Such a buffer maps in place, so the address holds after the unmap.
    const auto queue = private_queue(context, devices_of(context).at(0));
    cl_int error = CL_SUCCESS;
    void* memory = next.clEnqueueMapBuffer(queue.get(), mem.get(), CL_TRUE, CL_MAP_WRITE, 0, size,
                                           0, nullptr, nullptr, &error);
    check(error, "map host memory");
    wait_for(enqueue("unmap host memory", next.clEnqueueUnmapMemObject, queue.get(), mem.get(),
                     memory, 0, nullptr));
    return {std::move(mem), {static_cast<std::byte*>(memory), size}};
}

Mem front_of(const Mem& whole, cl_mem_flags access, std::size_t size) {
    const cl_buffer_region region = {0, size};
    return create("create a sub-buffer", next.clCreateSubBuffer, whole.get(), access,
                  CL_BUFFER_CREATE_TYPE_REGION, &region);
}

} // namespace ocl
