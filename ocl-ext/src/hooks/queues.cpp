// SPDX-License-Identifier: MIT
// Hooks for creating and finishing queues, and for the marker and barrier commands.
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

cl_int clFinish(cl_command_queue queue) {
    const cl_int result = next.clFinish(queue);
    if (result != CL_SUCCESS || all_settled())
        return result;
    return guard(queue, __func__, [&](const Queue& /*queue*/) {
        throw_if_failed(upstream_of(queue), CL_OUT_OF_RESOURCES);
    });
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
    return run_if_needed({__func__, CL_COMMAND_MARKER, queue, {}, event}, {},
                         [&](cl_bool /*block*/, WaitList /*after*/, cl_event* done) {
                             return next.clEnqueueMarker(queue, done);
                         });
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event* list) {
    const cl_int error = admit({__func__, CL_COMMAND_BARRIER, queue, {count, list}, nullptr});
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
