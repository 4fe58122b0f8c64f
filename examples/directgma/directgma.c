// SPDX-License-Identifier: MIT
// A classic DirectGMA program: it uses AMD's extension, and no gpup2p API. The card sends a
// frame, and a GPU kernel adds 1 to each of its words. Start it with `gpup2p run`.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_amd_bus_addressable_memory.h>

#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 1 << 18 };
static cl_uint result[WORDS];

static const char* source = "kernel void add(global uint* to, global const uint* from, uint n) {"
                            "    to[get_global_id(0)] = from[get_global_id(0)] + n;"
                            "}";

static void check(cl_int error) {
    if (error != CL_SUCCESS) {
        fprintf(stderr, "directgma: OpenCL error %d\n", error);
        exit(1);
    }
}

// Write these to your card's registers. This example prints them for another program to use.
static void start_card(cl_ulong surface, cl_ulong marker) {
    printf("%#llx %#llx\n", (unsigned long long)surface, (unsigned long long)marker);
    fflush(stdout);
}

// Halt your card's DMA engine here, and wait until it is idle. This example's card sends only one
// frame.
static void stop_card(void) {}

static cl_kernel build(cl_context context) {
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "add", &error);
    check(error);
    clReleaseProgram(program);
    return kernel;
}

int main(void) {
    cl_int error = CL_SUCCESS;
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error);

    clEnqueueMakeBuffersResidentAMD_fn make_resident =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMakeBuffersResidentAMD");
    clEnqueueWaitSignalAMD_fn wait_signal =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueWaitSignalAMD");
    check(make_resident && wait_signal ? CL_SUCCESS : CL_INVALID_OPERATION);

    cl_mem frame = clCreateBuffer(context, CL_MEM_BUS_ADDRESSABLE_AMD, sizeof result, NULL, &error);
    check(error);
    cl_bus_address_amd bus;
    check(make_resident(queue, 1, &frame, CL_TRUE, &bus, 0, NULL, NULL));
    start_card(bus.surface_bus_address, bus.marker_bus_address);
    check(wait_signal(queue, frame, 1, 0, NULL, NULL));

    cl_kernel kernel = build(context);
    const cl_uint one = 1;
    const size_t items = WORDS;
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &frame));
    check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &frame));
    check(clSetKernelArg(kernel, 2, sizeof one, &one));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, frame, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
    printf("first %08x last %08x\n", result[0], result[WORDS - 1]);

    stop_card();
    clReleaseKernel(kernel);
    clReleaseMemObject(frame);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
