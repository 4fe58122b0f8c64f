/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Creating a mailbox for a running OpenCL kernel. Get the functions from
 * `clGetExtensionFunctionAddressForPlatform`, by the names of their types without `_fn`.
 * docs/waiting.md is an introduction.
 */
#pragma once

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Creates a zeroed page that both the host and a running kernel on `device` can see, and verifies
 * that by exchanging a message with a kernel. It returns a buffer to pass as the kernel's argument.
 * Do not use the buffer in any other command.
 *
 * If `*page` is null, the layer allocates the page and stores its host address there. Otherwise
 * `*page` must point to 4096 page-aligned bytes that outlive the buffer, such as the mapping of a
 * host pin.
 *
 * On failure it returns null, and stores the code in `*error` unless `error` is null. The code is
 * `CL_INVALID_OPERATION` if the exchange failed. For a bad argument it is `CL_INVALID_CONTEXT`,
 * `CL_INVALID_DEVICE` or `CL_INVALID_HOST_PTR`.
 */
typedef cl_mem(CL_API_CALL* clCreateMailboxGPUP2P_fn)(cl_context context, cl_device_id device,
                                                      void** page, cl_int* error);

/**
 * Returns the text of `<p2p/mailbox_device.h>` as a static string. Put it in front of a program's
 * source.
 */
typedef const char*(CL_API_CALL* clGetMailboxSourceGPUP2P_fn)(void);

#ifdef __cplusplus
}
#endif
