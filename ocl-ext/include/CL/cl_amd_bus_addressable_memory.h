/* SPDX-License-Identifier: MIT */
/*
 * cl_amd_bus_addressable_memory, which Khronos's headers do not declare. Where AMD's headers are in
 * use, this one adds nothing. Get the functions from clGetExtensionFunctionAddressForPlatform.
 */
#ifndef CL_AMD_BUS_ADDRESSABLE_MEMORY_H
#define CL_AMD_BUS_ADDRESSABLE_MEMORY_H

#include <CL/cl_ext.h>

#ifndef CL_MEM_BUS_ADDRESSABLE_AMD

#define CL_MEM_BUS_ADDRESSABLE_AMD ((cl_mem_flags)1 << 30)
#define CL_MEM_EXTERNAL_PHYSICAL_AMD ((cl_mem_flags)1 << 31)

#define CL_COMMAND_WAIT_SIGNAL_AMD 0x4080
#define CL_COMMAND_WRITE_SIGNAL_AMD 0x4081
#define CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD 0x4082

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _cl_bus_address_amd {
    cl_ulong surface_bus_address;
    cl_ulong marker_bus_address;
} cl_bus_address_amd;

typedef cl_int(CL_API_CALL* clEnqueueWaitSignalAMD_fn)(cl_command_queue queue, cl_mem buffer,
                                                       cl_uint value, cl_uint num_events,
                                                       const cl_event* wait_list, cl_event* event);

typedef cl_int(CL_API_CALL* clEnqueueWriteSignalAMD_fn)(cl_command_queue queue, cl_mem buffer,
                                                        cl_uint value, cl_ulong offset,
                                                        cl_uint num_events,
                                                        const cl_event* wait_list, cl_event* event);

typedef cl_int(CL_API_CALL* clEnqueueMakeBuffersResidentAMD_fn)(
    cl_command_queue queue, cl_uint num_buffers, cl_mem* buffers, cl_bool blocking,
    cl_bus_address_amd* addresses, cl_uint num_events, const cl_event* wait_list, cl_event* event);

#ifdef __cplusplus
}
#endif

#endif /* CL_MEM_BUS_ADDRESSABLE_AMD */
#endif /* CL_AMD_BUS_ADDRESSABLE_MEMORY_H */
