/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Using several cards in one OpenCL program. Get the function from
 * `clGetExtensionFunctionAddressForPlatform`, by the name of its type without `_fn`. docs/opencl.md
 * is an introduction.
 */
#pragma once

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Does what `clCreateBuffer` does with `CL_MEM_BUS_ADDRESSABLE_AMD` or
 * `CL_MEM_EXTERNAL_PHYSICAL_AMD`, but for the card named `peer`. Without either flag, it fails with
 * `CL_INVALID_VALUE`.
 * @param peer A name as in `GPUP2P_PEER`, or null for the card that `clCreateBuffer` uses.
 */
typedef cl_mem(CL_API_CALL* clCreateBufferForPeerGPUP2P_fn)(cl_context context, const char* peer,
                                                            cl_mem_flags flags, size_t size,
                                                            void* host_ptr, cl_int* error);

#ifdef __cplusplus
}
#endif
