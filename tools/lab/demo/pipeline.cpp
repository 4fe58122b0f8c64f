// SPDX-License-Identifier: MIT
#include "pipeline.hpp"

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

template <typename Function>
Function extension(cl_platform_id platform, const char* name) {
    void* function = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (function == nullptr)
        throw std::runtime_error(std::string("OpenCL has no ") + name + ": is our layer loaded?");
    return reinterpret_cast<Function>(function);
}

} // namespace

Pipeline::Pipeline() {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr), "find a device");
    wait_signal_ = extension<clEnqueueWaitSignalAMD_fn>(platform, "clEnqueueWaitSignalAMD");
    const auto make_resident =
        extension<clEnqueueMakeBuffersResidentAMD_fn>(platform, "clEnqueueMakeBuffersResidentAMD");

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

    std::array<cl_mem, slots> buffers{};
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
        buffers[slot] = clCreateBuffer(context_.get(), CL_MEM_BUS_ADDRESSABLE_AMD, frame_size,
                                       nullptr, &status);
        check(status, "make a bus-addressable buffer");
        slots_[slot].buffer.reset(buffers[slot]);
    }
    check(make_resident(queue_.get(), slots, buffers.data(), CL_TRUE, addresses_.data(), 0, nullptr,
                        nullptr),
          "make the buffers resident");
}

std::string Pipeline::device_name() const {
    std::array<char, 256> name{};
    check(clGetDeviceInfo(device_, CL_DEVICE_NAME, name.size(), name.data(), nullptr),
          "name the device");
    return name.data();
}

void Pipeline::expect(std::uint64_t frame, std::size_t size) {
    Slot& slot = slots_[frame % slots];
    cl_command_queue queue = queue_.get();
    cl_event event = nullptr;
    check(wait_signal_(queue, slots_[0].buffer.get(), static_cast<cl_uint>(frame + 1), 0, nullptr,
                       &event),
          "queue the wait");
    slot.signal.reset(event);

    const std::array<cl_mem, 2> buffers = {slot.buffer.get(), edges_.get()};
    const std::array<std::size_t, 2> range = {width, height};
    for (cl_uint i = 0; i < buffers.size(); ++i)
        check(clSetKernelArg(kernel_.get(), i, sizeof(cl_mem), &buffers[i]), "set an argument");
    check(clEnqueueNDRangeKernel(queue, kernel_.get(), 2, nullptr, range.data(), nullptr, 0,
                                 nullptr, nullptr),
          "queue the kernel");

    slot.result.frame.resize(size);
    slot.result.edges.resize(size);
    check(clEnqueueReadBuffer(queue, buffers[0], CL_FALSE, 0, size, slot.result.frame.data(), 0,
                              nullptr, nullptr),
          "read the frame");
    check(clEnqueueReadBuffer(queue, buffers[1], CL_FALSE, 0, size, slot.result.edges.data(), 0,
                              nullptr, &event),
          "read the result");
    slot.done.reset(event);
    check(clFlush(queue), "flush the queue");
}

bool Pipeline::waiting(std::uint32_t slot) const {
    cl_int state = CL_COMPLETE;
    check(clGetEventInfo(slots_.at(slot).signal.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof state, &state, nullptr),
          "look at the wait");
    return state > CL_COMPLETE;
}

const Pipeline::Result& Pipeline::finish(std::uint32_t slot) {
    cl_event done = slots_.at(slot).done.get();
    check(clWaitForEvents(1, &done), "finish the frame");
    return slots_[slot].result;
}

} // namespace demo
