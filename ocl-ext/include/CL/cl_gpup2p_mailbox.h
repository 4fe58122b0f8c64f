/* SPDX-License-Identifier: MIT */
/* A mailbox for a running kernel. clGetExtensionFunctionAddressForPlatform gives the functions. */
#ifndef CL_GPUP2P_MAILBOX_H
#define CL_GPUP2P_MAILBOX_H

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Makes a zeroed page that the host and a running kernel on `device` both see, and proves that by
 * an exchange with such a kernel; or fails with CL_INVALID_OPERATION. `*page` is null, and gets the
 * host's address; or is 4096 aligned bytes of the caller's, such as a host pin's, which must
 * outlive the buffer. The buffer is the kernel's argument, and is for no other command.
 */
typedef cl_mem(CL_API_CALL* clCreateMailboxGPUP2P_fn)(cl_context context, cl_device_id device,
                                                      void** page, cl_int* error);

/* The text of <p2p/mailbox_device.h>, to put in front of a program's source. */
typedef const char*(CL_API_CALL* clGetMailboxSourceGPUP2P_fn)(void);

#ifdef __cplusplus
}
#endif

#endif /* CL_GPUP2P_MAILBOX_H */
