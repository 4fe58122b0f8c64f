/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Making a card's writes visible to OpenCL kernels without waiting for a marker. Get the function
 * from `clGetExtensionFunctionAddressForPlatform`, by the name of its type without `_fn`.
 * docs/opencl.md is an introduction.
 */
#pragma once

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Enqueues the cache flush that follows `clEnqueueWaitSignalAMD`, for a program that learns of a
 * frame in some other way. It has no effect on how the layer counts the marker's wraparounds. Its
 * arguments, error codes and event are those of `clEnqueueWaitSignalAMD`.
 */
typedef cl_int(CL_API_CALL* clEnqueueFlushBufferGPUP2P_fn)(cl_command_queue queue, cl_mem buffer,
                                                           cl_uint event_count,
                                                           const cl_event* wait_list,
                                                           cl_event* event);

#ifdef __cplusplus
}
#endif
