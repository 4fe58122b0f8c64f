// SPDX-License-Identifier: MIT
#include "pipeline.hpp"

#include <array>
#include <stdexcept>

namespace demo {
namespace {

constexpr const char* kernel_source = R"(
kernel void find_edges(global const uchar* frame, global uchar* edges) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    size_t i = y * width + x;
    uint step = abs_diff(frame[i], frame[x ? i - 1 : i]);
    step += abs_diff(frame[i], frame[y ? i - width : i]);
    edges[i] = convert_uchar_sat(4 * step);
})";

void check(cl_int status, const char* what) {
    if (status != CL_SUCCESS)
        throw std::runtime_error(std::string("OpenCL cannot ") + what + ": error " +
                                 std::to_string(status));
}

} // namespace

Pipeline::Pipeline() {
    check(clGetPlatformIDs(1, &platform_, nullptr), "find a platform");
    check(clGetDeviceIDs(platform_, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr), "find a device");

    cl_int status = CL_SUCCESS;
    context_.reset(clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status));
    check(status, "make a context");
    queue_.reset(clCreateCommandQueue(context_.get(), device_, 0, &status));
    check(status, "make a queue");

    const char* source = kernel_source;
    const Owned<cl_program> program(
        clCreateProgramWithSource(context_.get(), 1, &source, nullptr, &status), clReleaseProgram);
    check(clBuildProgram(program.get(), 1, &device_, "", nullptr, nullptr), "build the kernel");
    kernel_.reset(clCreateKernel(program.get(), "find_edges", &status));
    check(status, "make the kernel");
    edges_.reset(clCreateBuffer(context_.get(), CL_MEM_WRITE_ONLY, frame_size, nullptr, &status));
    check(status, "make a buffer");
}

bool Pipeline::is_on_gpu() const {
    cl_device_type type = 0;
    check(clGetDeviceInfo(device_, CL_DEVICE_TYPE, sizeof type, &type, nullptr), "type the device");
    return (type & CL_DEVICE_TYPE_GPU) != 0;
}

std::string Pipeline::describe() const {
    std::array<char, 256> device{};
    std::array<char, 256> platform{};
    check(clGetDeviceInfo(device_, CL_DEVICE_NAME, device.size(), device.data(), nullptr),
          "name the device");
    check(clGetPlatformInfo(platform_, CL_PLATFORM_NAME, platform.size(), platform.data(), nullptr),
          "name the platform");
    return std::string(device.data()) + " (" + platform.data() + ")";
}

void Pipeline::start(cl_mem frame) {
    const std::array<cl_mem, 2> buffers = {frame, edges_.get()};
    const std::array<std::size_t, 2> range = {width, height};
    for (cl_uint i = 0; i < buffers.size(); ++i)
        check(clSetKernelArg(kernel_.get(), i, sizeof(cl_mem), &buffers[i]), "set an argument");
    cl_event event = nullptr;
    check(clEnqueueNDRangeKernel(queue(), kernel_.get(), 2, nullptr, range.data(), nullptr, 0,
                                 nullptr, &event),
          "queue the kernel");
    last_kernel_.reset(event);
    check(clFlush(queue()), "submit the kernel");
}

bool Pipeline::has_finished() const {
    cl_int status = CL_QUEUED;
    if (last_kernel_)
        check(clGetEventInfo(last_kernel_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                             &status, nullptr),
              "look at the kernel");
    return status <= CL_COMPLETE;
}

Pipeline::Result Pipeline::read(cl_mem frame, std::size_t size) {
    const auto fetch = [&](cl_mem buffer) {
        Pixels pixels(size);
        check(clEnqueueReadBuffer(queue(), buffer, CL_TRUE, 0, size, pixels.data(), 0, nullptr,
                                  nullptr),
              "read a buffer");
        return pixels;
    };
    return {fetch(frame), fetch(edges_.get())};
}

} // namespace demo
