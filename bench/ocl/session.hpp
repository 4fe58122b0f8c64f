// SPDX-License-Identifier: MIT
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_amd_bus_addressable_memory.h>

#include "support/row.hpp"

namespace bench {

inline void check(cl_int error) {
    if (error != CL_SUCCESS)
        throw std::runtime_error("OpenCL error " + std::to_string(error));
}

/// A queue on the first GPU, or else on any device, and a GPU kernel with one work-item. Nothing is
/// released before the process exits.
struct Session {
    Session() {
        cl_platform_id platforms[16];
        cl_uint count = 0;
        check(clGetPlatformIDs(16, platforms, &count));
        for (const cl_device_type type :
             {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
            for (cl_uint i = 0; i < count && !platform; ++i) {
                if (clGetDeviceIDs(platforms[i], type, 1, &device, nullptr) == CL_SUCCESS) {
                    platform = platforms[i];
                    gpu = type == CL_DEVICE_TYPE_GPU;
                }
            }
        }
        cl_int error = CL_SUCCESS;
        context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
        check(error);
        queue = clCreateCommandQueue(context, device, 0, &error);
        check(error);
        tiny = build("kernel void k(global uint* words) { ++words[0]; }");
    }

    [[nodiscard]] cl_kernel build(const std::string& source) const {
        const char* text = source.c_str();
        cl_int error = CL_SUCCESS;
        cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, &error);
        check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
        cl_kernel kernel = clCreateKernel(program, "k", &error);
        check(error);
        return kernel;
    }

    [[nodiscard]] cl_mem buffer(cl_mem_flags flags, void* host = nullptr) const {
        cl_int error = CL_SUCCESS;
        cl_mem mem = clCreateBuffer(context, flags, 4096, host, &error);
        check(error);
        return mem;
    }

    template <typename Function>
    Function find(const char* name) const {
        void* function = clGetExtensionFunctionAddressForPlatform(platform, name);
        if (!function)
            throw std::runtime_error(std::string("the layer is not loaded: there is no ") + name);
        return reinterpret_cast<Function>(function);
    }

    [[nodiscard]] std::string device_name() const {
        char name[256] = {};
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
        return name;
    }

    /// Enqueues the tiny kernel and calls `release` at `due`. Returns the microseconds from then
    /// until the host sees the kernel complete.
    template <typename Release>
    double time_kernel(cl_event after, Clock::time_point due, Release release) const {
        cl_event done = nullptr;
        check(clEnqueueTask(queue, tiny, after ? 1 : 0, after ? &after : nullptr, &done));
        check(clFlush(queue));
        pause_until(due);
        const Clock::time_point start = Clock::now();
        release();
        check(clWaitForEvents(1, &done));
        const double micros = seconds_since(start) * 1e6;
        clReleaseEvent(done);
        return micros;
    }

    /// Does that for a kernel that waits for a standard OpenCL user event.
    [[nodiscard]] double time_user_event(Clock::time_point due) const {
        cl_event gate = clCreateUserEvent(context, nullptr);
        const double micros =
            time_kernel(gate, due, [&] { clSetUserEventStatus(gate, CL_COMPLETE); });
        clReleaseEvent(gate);
        return micros;
    }

    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    bool gpu = false;
    cl_context context = nullptr;
    cl_command_queue queue = nullptr;
    cl_kernel tiny = nullptr;
};

} // namespace bench
