// SPDX-License-Identifier: MIT
// A layer that makes PoCL appear as the lab's GPU to gpup2p selftest, and simulates a GPU cache.
// The hold_frame kernel fills the cache, and count_stale reads from it. The CACHE environment
// variable selects its behaviour:
//
//   none     nothing is cached
//   sound    an acquire invalidates it; on PoCL, that is a marker that waits for a user event
//   deaf     an acquire does not invalidate it
#include "layer.hpp"

#include <array>
#include <cstdlib>
#include <map>
#include <string>

namespace {

// Selftest enqueues from one thread.
std::map<cl_kernel, cl_mem> frames; ///< each kernel's first argument
cl_mem cached = nullptr;

bool cache_is(const std::string& kind) {
    const char* value = std::getenv("CACHE");
    return value && value == kind;
}

void drop_cache() {
    if (cached)
        next.clReleaseMemObject(cached);
    cached = nullptr;
}

void fill_cache(cl_command_queue queue, cl_mem frame) {
    cl_context context = nullptr;
    std::size_t size = 0;
    next.clGetMemObjectInfo(frame, CL_MEM_CONTEXT, sizeof(cl_context), &context, nullptr);
    next.clGetMemObjectInfo(frame, CL_MEM_SIZE, sizeof size, &size, nullptr);
    drop_cache();
    cached = next.clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, nullptr);
    next.clEnqueueCopyBuffer(queue, frame, cached, 0, 0, size, 0, nullptr, nullptr);
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void* to,
                   size_t* size_to) {
    constexpr cl_device_info topology_amd = 0x4037;
    const char* gpu = std::getenv("LAB_GPU");
    if (name != topology_amd || room != 24 || !gpu)
        return next.clGetDeviceInfo(device, name, room, to, size_to);
    auto* topology = static_cast<unsigned char*>(to);
    const std::string address = gpu; // 0000:03:00.0
    topology[21] = static_cast<unsigned char>(std::stoi(address.substr(5), nullptr, 16));
    topology[22] = static_cast<unsigned char>(std::stoi(address.substr(8), nullptr, 16));
    return CL_SUCCESS;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    if (index == 0 && size == sizeof(cl_mem) && value)
        frames[kernel] = *static_cast<const cl_mem*>(value);
    return next.clSetKernelArg(kernel, index, size, value);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint count, const cl_event* list,
              cl_event* event) {
    std::array<char, 64> text{};
    next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, text.size(), text.data(), nullptr);
    const std::string name = text.data();
    if (name == "hold_frame" && !cache_is("none"))
        fill_cache(queue, frames[kernel]);
    if (name == "count_stale")
        next.clSetKernelArg(kernel, 0, sizeof(cl_mem), cached ? &cached : &frames[kernel]);
    return next.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, list,
                                       event);
}

bool is_user_event(cl_event event) {
    cl_command_type type = 0;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, nullptr);
    return type == CL_COMMAND_USER;
}

cl_int marker(cl_command_queue queue, cl_uint count, const cl_event* list, cl_event* event) {
    if (cache_is("sound") && std::any_of(list, list + count, is_user_event))
        drop_cache();
    return next.clEnqueueMarkerWithWaitList(queue, count, list, event);
}

} // namespace

void install(cl_icd_dispatch& table) {
    table.clGetDeviceInfo = device_info;
    table.clSetKernelArg = set_argument;
    table.clEnqueueNDRangeKernel = launch;
    table.clEnqueueMarkerWithWaitList = marker;
}
