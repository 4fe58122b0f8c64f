// SPDX-License-Identifier: MIT
// Usage: ending_opencl release|stop|exit. A DirectGMA program that waits for three frames. It then
// releases its buffer, stops the card and releases it, or exits without releasing it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_amd_bus_addressable_memory.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    clEnqueueMakeBuffersResidentAMD_fn make_resident =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMakeBuffersResidentAMD");
    clEnqueueWaitSignalAMD_fn wait_signal =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueWaitSignalAMD");
    cl_mem frame = clCreateBuffer(context, CL_MEM_BUS_ADDRESSABLE_AMD, 1 << 16, NULL, NULL);
    cl_bus_address_amd bus;
    if (argc != 2 || !frame || make_resident(queue, 1, &frame, CL_TRUE, &bus, 0, NULL, NULL))
        return 2;

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("start %#llx %#llx\n", (unsigned long long)bus.marker_bus_address,
           (unsigned long long)bus.surface_bus_address);
    if (wait_signal(queue, frame, 3, 0, NULL, NULL) || clFinish(queue))
        return 1;
    puts("streaming");
    if (strcmp(argv[1], "exit") == 0)
        return 0;
    if (strcmp(argv[1], "stop") == 0 && (puts("stop") < 0 || getchar() != '\n'))
        return 1;

    // Another thread may drop the last reference, so stay until the test has seen the pins go.
    clReleaseMemObject(frame);
    puts("released");
    return getchar() == '\n' ? 0 : 1;
}
