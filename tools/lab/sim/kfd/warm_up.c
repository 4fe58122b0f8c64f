/* SPDX-License-Identifier: MIT */
/* Makes ROCm compile its built-in kernels into the cache: OpenCL's, or the named HIP library's. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dlfcn.h>

int main(int argc, char** argv) {
    if (argc == 2) {
        void* hip = dlopen(argv[1], RTLD_NOW);
        int (*create_stream)(void**) = hip ? dlsym(hip, "hipStreamCreate") : NULL;
        void* stream = NULL;
        return !create_stream || create_stream(&stream) != 0;
    }
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    return !clCreateCommandQueue(context, device, 0, NULL);
}
