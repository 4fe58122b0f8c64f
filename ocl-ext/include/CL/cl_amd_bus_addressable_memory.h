/* SPDX-License-Identifier: MIT */
/**
 * @file
 * Declares the OpenCL extension `cl_amd_bus_addressable_memory`, which Khronos's headers omit. It
 * has no effect if AMD's headers are in use. Get the functions from
 * `clGetExtensionFunctionAddressForPlatform`, by the names of their types without `_fn`.
 *
 * As with other OpenCL commands, `num_events` and `wait_list` give the events that a command waits
 * for, and `event` receives the command's own event unless it is null. docs/opencl.md is an
 * introduction, and lists the error codes.
 */
#pragma once

#include <CL/cl_ext.h>

#ifndef CL_MEM_BUS_ADDRESSABLE_AMD

/**
 * A flag for `clCreateBuffer`: create a buffer that the card can read and write, with a marker that
 * starts at 0. Stop the card before you release the buffer.
 */
#define CL_MEM_BUS_ADDRESSABLE_AMD ((cl_mem_flags)1 << 30)

/**
 * A flag for `clCreateBuffer`: create a write-only buffer whose memory is on another device.
 * `host_ptr` points to a `cl_bus_address_amd` with page-aligned addresses. They must be in a
 * window of the card's BAR, or belong to a bus-addressable buffer of this process.
 */
#define CL_MEM_EXTERNAL_PHYSICAL_AMD ((cl_mem_flags)1 << 31)

/** The command type of an event from `clEnqueueWaitSignalAMD`. */
#define CL_COMMAND_WAIT_SIGNAL_AMD 0x4080

/** The command type of an event from `clEnqueueWriteSignalAMD`. */
#define CL_COMMAND_WRITE_SIGNAL_AMD 0x4081

/** The command type of an event from `clEnqueueMakeBuffersResidentAMD`. */
#define CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD 0x4082

#ifdef __cplusplus
extern "C" {
#endif

/** The bus addresses of a buffer. */
typedef struct _cl_bus_address_amd {
    /** The address of the buffer's data. */
    cl_ulong surface_bus_address;
    /** The address of the buffer's marker, a 32-bit counter at the start of a page. */
    cl_ulong marker_bus_address;
} cl_bus_address_amd;

/**
 * Enqueues a wait that completes when the marker of a bus-addressable `buffer` is at least `value`.
 * On ROCm, the GPU's caches are then flushed, so that later kernels see the card's data.
 *
 * The wait's event fails if the card is gone, VRAM is lost or the optional timeout passes. Later
 * kernels may still run, so check the event. docs/opencl.md has the details.
 */
typedef cl_int(CL_API_CALL* clEnqueueWaitSignalAMD_fn)(cl_command_queue queue, cl_mem buffer,
                                                       cl_uint value, cl_uint num_events,
                                                       const cl_event* wait_list, cl_event* event);

/**
 * Enqueues a write of `value` to the marker of an external `buffer`, after all earlier commands in
 * the queue. `offset` is added to the marker's address. It must be a multiple of 4 and at most
 * 4092, or at most 4084 for the marker of a bus-addressable buffer.
 */
typedef cl_int(CL_API_CALL* clEnqueueWriteSignalAMD_fn)(cl_command_queue queue, cl_mem buffer,
                                                        cl_uint value, cl_ulong offset,
                                                        cl_uint num_events,
                                                        const cl_event* wait_list, cl_event* event);

/**
 * Stores the bus addresses of `num_buffers` bus-addressable `buffers` in the array `addresses`.
 * They are valid until the buffer is released or revoked. The array is filled before the call
 * returns, and `blocking` only decides whether the call also waits for the command to complete.
 */
typedef cl_int(CL_API_CALL* clEnqueueMakeBuffersResidentAMD_fn)(
    cl_command_queue queue, cl_uint num_buffers, cl_mem* buffers, cl_bool blocking,
    cl_bus_address_amd* addresses, cl_uint num_events, const cl_event* wait_list, cl_event* event);

#ifdef __cplusplus
}
#endif

#endif /* CL_MEM_BUS_ADDRESSABLE_AMD */
