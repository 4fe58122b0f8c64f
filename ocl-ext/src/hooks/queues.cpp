// SPDX-License-Identifier: MIT
// Hooks for creating queues, and for the marker and barrier commands that make one queue wait for
// another.
#include "command.hpp"

using namespace ocl;

namespace {

cl_command_queue fresh(cl_command_queue queue) {
    forget_queue(queue);
    return queue;
}

} // namespace

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* error) {
    return fresh(next.clCreateCommandQueue(context, device, properties, error));
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* properties,
                                                    cl_int* error) {
    return fresh(next.clCreateCommandQueueWithProperties(context, device, properties, error));
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* list,
                                   cl_event* event) {
    const cl_int error = admit({__func__, CL_COMMAND_MARKER, queue, {count, list}, event});
    return error != CL_SUCCESS ? error
                               : next.clEnqueueMarkerWithWaitList(queue, count, list, event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* list,
                                    cl_event* event) {
    const cl_int error = admit({__func__, CL_COMMAND_BARRIER, queue, {count, list}, event});
    return error != CL_SUCCESS ? error
                               : next.clEnqueueBarrierWithWaitList(queue, count, list, event);
}
