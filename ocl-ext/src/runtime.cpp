// SPDX-License-Identifier: MIT
#include "runtime.hpp"

#include <cstring>
#include <future>

namespace ocl {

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
    const auto scratch = cl::Context(next, context, device).buffer(CL_MEM_READ_WRITE, sizeof zero);
    return enqueue("enqueue a fill", next.clEnqueueFillBuffer, handle, scratch.get(), &zero,
                   sizeof zero, 0, sizeof zero, list.count, list.events);
}

void Queue::flush() const { check(next.clFlush(handle), "flush the queue"); }

cl_int peek_status(cl_event event) noexcept { return cl::peek_status(next, event); }

void wait_for(const Event& event) {
    cl_event handle = event.get();
    check(next.clWaitForEvents(1, &handle), "complete a command");
}

cl_int await_dispatched(cl_context context, cl_event event) {
    const cl_int status = peek_status(event); // an invalid event is left for the runtime to reject
    // Without direct dispatch, ROCm's own thread holds the queue's commands back.
    if (status == CL_QUEUED || status <= CL_COMPLETE)
        return status;
    const auto end = std::make_shared<std::promise<cl_int>>();
    std::future<cl_int> ended = end->get_future();
    context_of(context).on_completion(event, [end](cl_int last) { end->set_value(last); });
    return ended.get();
}

} // namespace ocl
