// SPDX-License-Identifier: MIT
#include "link/link.hpp"

#include <p2p/internal/opencl_memory.hpp>

#include <algorithm>
#include <cstdlib>

namespace p2p::detail::cl {

namespace {

using CreateBufferNv = cl_mem(CL_API_CALL*)(cl_context, cl_mem_flags, cl_bitfield, std::size_t,
                                            void*, cl_int*);

CreateBufferNv create_buffer_nv(const Context& context) {
    return reinterpret_cast<CreateBufferNv>(context.api.clGetExtensionFunctionAddressForPlatform(
        context.first().platform(), "clCreateBufferNV"));
}

HostBuffer allocate_through_nvidia(const Context& context, std::size_t size) {
    constexpr cl_bitfield in_host = 1;
    const Api& api = context.api;
    auto mem = create("allocate host memory", api.clReleaseMemObject, create_buffer_nv(context),
                      context.handle, cl_mem_flags{CL_MEM_READ_WRITE}, in_host, size, nullptr);
    // This kind of buffer is mapped in place, so the address stays valid after the unmap.
    const auto queue = context.queue(context.devices.front());
    cl_int error = CL_SUCCESS;
    void* const host = api.clEnqueueMapBuffer(queue.get(), mem.get(), CL_TRUE, CL_MAP_WRITE, 0,
                                              size, 0, nullptr, nullptr, &error);
    check(error, "map host memory");
    check(api.clEnqueueUnmapMemObject(queue.get(), mem.get(), host, 0, nullptr, nullptr),
          "unmap host memory");
    check(api.clFinish(queue.get()), "unmap host memory");
    return {std::move(mem), {static_cast<std::byte*>(host), size}};
}

} // namespace

bool must_allocate_itself(const Context& context) { return create_buffer_nv(context) != nullptr; }

Owned<cl_mem> wrap(const Context& context, std::span<std::byte> memory, cl_mem_flags access) {
    if (context.first().is_rocm()) {
        // Touch the first page, because amdgpu-dkms looks it up without faulting it in.
        static_cast<void>(*reinterpret_cast<const volatile cl_uint*>(memory.data()));
        // Otherwise ROCm registers the pages as coarse-grained, and the GPU's L2 keeps them.
        access |= CL_MEM_SVM_ATOMICS;
    }
    return context.buffer(access | CL_MEM_USE_HOST_PTR, memory.size(), memory.data());
}

// A runtime that keeps a copy makes it no later than the first use, and so misses a second value.
bool is_in_place(const Context& context, cl_mem mem, std::span<std::byte> memory) {
    const auto copy = context.buffer(CL_MEM_READ_WRITE, 1);
    const std::byte original = memory.front();
    bool all_seen = true;
    for (cl_device_id device : context.devices) {
        const auto queue = context.queue(device);
        for (const std::byte value : {~original, original}) {
            memory.front() = value;
            device_fence();
            std::byte seen = ~value;
            check(context.api.clEnqueueCopyBuffer(queue.get(), mem, copy.get(), 0, 0, 1, 0, nullptr,
                                                  nullptr),
                  "copy a buffer");
            context.read(queue.get(), copy.get(), &seen, 1);
            all_seen = all_seen && seen == value;
        }
    }
    return all_seen;
}

HostBuffer allocate_host(const Context& context, std::size_t size) {
    size = round_up(size, page_size);
    HostBuffer buffer;
    if (must_allocate_itself(context)) {
        buffer = allocate_through_nvidia(context, size);
    } else {
        const std::shared_ptr<void> host(std::aligned_alloc(page_size, size), std::free);
        if (!host)
            throw Error(Reason::no_memory, "cannot allocate " + format_size(size));
        buffer.memory = {static_cast<std::byte*>(host.get()), size};
        buffer.mem = wrap(context, buffer.memory);
        context.attach(buffer.mem.get(), host);
    }
    std::ranges::fill(buffer.memory, std::byte{0});
    return buffer;
}

} // namespace p2p::detail::cl
