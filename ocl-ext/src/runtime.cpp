// SPDX-License-Identifier: MIT
#include "runtime.hpp"

#include "upstream.hpp"

namespace ocl {

void check(cl_int code, const char* action) {
    if (code != CL_SUCCESS)
        throw Failure(code, std::string("the OpenCL runtime could not ") + action + " (error " +
                                std::to_string(code) + ")");
}

Event retain(cl_event event) {
    check(next.clRetainEvent(event), "retain an event");
    return Event(event);
}

Mem retain(cl_mem mem) {
    check(next.clRetainMemObject(mem), "retain a buffer");
    return Mem(mem);
}

cl_int Answer::operator()(const void* value, std::size_t size) const {
    if (to && room < size)
        return CL_INVALID_VALUE;
    if (to && size != 0)
        std::memcpy(to, value, size);
    if (size_to)
        *size_to = size;
    return CL_SUCCESS;
}

Queue::Queue(cl_command_queue queue) : handle(queue) {
    const auto info = next.clGetCommandQueueInfo;
    if (!queue || info(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr) != 0)
        throw Failure(CL_INVALID_COMMAND_QUEUE, "the command queue is not valid");
    device = query<cl_device_id>(info, queue, CL_QUEUE_DEVICE);
    properties = query<cl_command_queue_properties>(info, queue, CL_QUEUE_PROPERTIES);
}

Event Queue::join(WaitList list) const {
    if ((list.count == 0) != (list.events == nullptr))
        throw Failure(CL_INVALID_EVENT_WAIT_LIST, "the wait list and its length disagree");
    if ((properties & (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)) == 0)
        return enqueue("enqueue a marker", next.clEnqueueMarkerWithWaitList, handle, list.count,
                       list.events);
    // Use a tiny fill instead of an OpenCL marker command. In an out-of-order queue, a marker
    // command may wait for every earlier command, including other waits. On NVIDIA's runtime, its
    // profiling times do not show when it ran.
    const cl_uint zero = 0;
    const Mem scratch = create("create a buffer", next.clCreateBuffer, context, CL_MEM_READ_WRITE,
                               sizeof zero, nullptr);
    return enqueue("enqueue a fill", next.clEnqueueFillBuffer, handle, scratch.get(), &zero,
                   sizeof zero, 0, sizeof zero, list.count, list.events);
}

void Queue::flush() const { check(next.clFlush(handle), "flush the queue"); }

Owned<cl_command_queue> private_queue(cl_context context, cl_device_id device) {
    auto queue = create("create a queue", next.clCreateCommandQueue, context, device, 0);
    forget_queue(queue.get());
    return queue;
}

Owned<cl_program> build(cl_context context, const char* source, cl_device_id device) {
    auto program =
        create("create a program", next.clCreateProgramWithSource, context, 1, &source, nullptr);
    const cl_int code = next.clBuildProgram(program.get(), device ? 1 : 0,
                                            device ? &device : nullptr, "", nullptr, nullptr);
    if (code != CL_SUCCESS) {
        std::string log(4096, '\0');
        next.clGetProgramBuildInfo(program.get(), device ? device : devices_of(context).at(0),
                                   CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
        throw Failure(code, "the layer's kernels do not build: " + log.substr(0, log.find('\0')));
    }
    return program;
}

void wait_for(const Event& event) {
    cl_event handle = event.get();
    check(next.clWaitForEvents(1, &handle), "complete a command");
}

std::vector<cl_device_id> devices_of(cl_context context) {
    return query_all<cl_device_id>(next.clGetContextInfo, context, CL_CONTEXT_DEVICES);
}

std::string name_of(cl_device_id device) {
    return query_all<char>(next.clGetDeviceInfo, device, CL_DEVICE_NAME).data();
}

bool is_rocm(cl_context context) {
    cl_device_id device = devices_of(context).at(0);
    const auto platform = query<cl_platform_id>(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    const auto name = query_all<char>(next.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    return std::string_view(name.data()) == "AMD Accelerated Parallel Processing" &&
           query<cl_device_type>(next.clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

} // namespace ocl
