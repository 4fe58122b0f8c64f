/* SPDX-License-Identifier: MIT */
/* Must compile: ours after a header that declares the extension as AMD's cl_ext.h does. */
#include <CL/cl.h>

#define CL_MEM_BUS_ADDRESSABLE_AMD (1 << 30)
#define CL_MEM_EXTERNAL_PHYSICAL_AMD (1 << 31)
typedef struct _cl_bus_address_amd {
    cl_ulong surface_bus_address;
    cl_ulong marker_bus_address;
} cl_bus_address_amd;

#include <CL/cl_amd_bus_addressable_memory.h>

// NOLINTNEXTLINE(bugprone-sizeof-expression): the constant's type is what is asserted
_Static_assert(sizeof(CL_MEM_BUS_ADDRESSABLE_AMD) == sizeof(int), "AMD's definitions stand");
