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

/// Writes two values from the CPU, and reads each back through the device. A runtime that keeps a
/// copy makes it no later than the first use, so it misses the second value.
bool sees_cpu_writes(cl_context context, cl_device_id device, const Mem& mem, std::byte& first) {
    const auto queue = private_queue(context, device);
    const Mem copy =
        create("create a buffer", next.clCreateBuffer, context, CL_MEM_READ_WRITE, 1, nullptr);
    const std::byte original = first;
    bool all_seen = true;
    for (const std::byte value : {~original, original}) {
        first = value;
        store_fence();
        std::byte seen = ~value;
        check(next.clEnqueueCopyBuffer(queue.get(), mem.get(), copy.get(), 0, 0, 1, 0, nullptr,
                                       nullptr),
              "copy a buffer");
        check(next.clEnqueueReadBuffer(queue.get(), copy.get(), CL_TRUE, 0, 1, &seen, 0, nullptr,
                                       nullptr),
              "read a buffer");
        all_seen = all_seen && seen == value;
    }
    return all_seen;
}

/// Caches the result of the test for one kind of memory, for each device.
struct Trials {
    template <typename Trial>
    bool all_pass(cl_context context, Trial trial) {
        const std::scoped_lock lock(mutex);
        return std::ranges::all_of(devices_of(context), [&](cl_device_id device) {
            if (!passed.contains(device))
                passed.emplace(device, trial(device));
            return passed[device];
        });
    }

    std::mutex mutex;
    std::map<cl_device_id, bool> passed;
};

struct HeapTrials : Trials {
    /// This is static memory, because the runtime may destroy a test's buffer after the test has
    /// returned.
    alignas(page_size) std::byte page[page_size] = {};
};

struct MappingTrials : Trials {};

} // namespace

bool is_in_place(cl_context context, const Mem& mem, std::span<std::byte> memory) {
    return std::ranges::all_of(devices_of(context), [&](cl_device_id device) {
        return sees_cpu_writes(context, device, mem, memory.front());
    });
}

bool wraps_in_place(cl_context context) {
    auto& trials = immortal<HeapTrials>();
    return trials.all_pass(context, [&](cl_device_id device) {
        const Mem mem = wrap_memory(context, CL_MEM_READ_WRITE, trials.page);
        return sees_cpu_writes(context, device, mem, trials.page[0]);
    });
}

bool wraps_mappings_in_place(cl_context context, const p2p::Peer& peer) {
    return immortal<MappingTrials>().all_pass(context, [&](cl_device_id device) {
        auto scratch = std::make_unique<p2p::Pin>(p2p::Pin::host(peer, page_size));
        const std::span<std::byte> page = scratch->map();
        page.front() = std::byte{0}; // amdgpu-dkms does not fault the page in
        const Mem mem = wrap_memory(context, CL_MEM_READ_WRITE, page);
        const auto on_release = [](cl_mem /*mem*/, void* pin) {
            delete static_cast<p2p::Pin*>(pin);
        };
        check(next.clSetMemObjectDestructorCallback(mem.get(), on_release, scratch.get()),
              "set a buffer's destructor callback");
        static_cast<void>(scratch.release());
        return sees_cpu_writes(context, device, mem, page.front());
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
    // This kind of buffer is mapped in place, so the address stays valid after the unmap.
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
