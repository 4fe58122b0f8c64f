// SPDX-License-Identifier: MIT
// Hooks for creating, finishing and releasing queues, and for the marker and barrier commands.
#include "command.hpp"
#include "log.hpp"

using namespace ocl;

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* error) {
    return note_queue(next.clCreateCommandQueue(context, device, properties, error));
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* properties,
                                                    cl_int* error) {
    return note_queue(next.clCreateCommandQueueWithProperties(context, device, properties, error));
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
    const cl_int result = next.clRetainCommandQueue(queue);
    if (result != CL_SUCCESS)
        return result;
    return guard(cl_context{}, __func__, 0, [&] { count_references(queue, 1); });
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
    // Look first, because another thread may get the same handle once the runtime has freed it.
    std::optional<Grips> grips;
    guard(cl_context{}, __func__, 0, [&] {
        if (count_references(queue, -1))
            grips.emplace(queue);
    });
    const cl_int result = next.clReleaseCommandQueue(queue);
    if (grips)
        grips->await_release();
    return result;
}

cl_int clFinish(cl_command_queue queue) {
    const cl_int result = next.clFinish(queue);
    if (result != CL_SUCCESS || all_settled())
        return result;
    return guard(queue, __func__, [&](const Queue& /*queue*/) {
        const Upstream upstream = upstream_of(queue);
        notice_failed_gates(upstream);
        throw_if_failed(upstream, CL_OUT_OF_RESOURCES);
    });
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
    return run_if_needed({__func__, CL_COMMAND_MARKER, queue, {}, event}, {},
                         [&](cl_bool /*block*/, WaitList /*after*/, cl_event* done) {
                             return next.clEnqueueMarker(queue, done);
                         });
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event* list) {
    Command command = {__func__, CL_COMMAND_BARRIER, queue, {count, list}, nullptr};
    const cl_int error = admit(command);
    return error != CL_SUCCESS ? error : next.clEnqueueWaitForEvents(queue, count, list);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* list,
                                   cl_event* event) {
    return run_plain({__func__, CL_COMMAND_MARKER, queue, {count, list}, event},
                     next.clEnqueueMarkerWithWaitList);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* list,
                                    cl_event* event) {
    return run_plain({__func__, CL_COMMAND_BARRIER, queue, {count, list}, event},
                     next.clEnqueueBarrierWithWaitList);
}
