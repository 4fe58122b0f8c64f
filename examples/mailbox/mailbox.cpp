// SPDX-License-Identifier: MIT
// One GPU kernel keeps running, and squares each number that the host posts.
// Start it with `gpup2p run`.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <CL/cl_gpup2p_mailbox.h>
#include <p2p/mailbox.hpp>

#include <cstdio>

using namespace std::chrono_literals;

constexpr const char* source = R"(
kernel void square(global p2p_mailbox* box, uint rounds, ulong polls) {
    for (uint round = 1; round <= rounds && p2p_mailbox_wait(box, round, polls); ++round) {
        box->data[1] = box->data[0] * box->data[0];
        p2p_mailbox_signal(box, round);
    }
}
)";

template <typename Function>
Function find(const char* name) {
    void* function = clGetExtensionFunctionAddressForPlatform(cl::Platform::getDefault()(), name);
    if (function == nullptr)
        throw std::runtime_error("gpup2p's layer is not loaded");
    return reinterpret_cast<Function>(function);
}

int main() try {
    const cl::Device device = cl::Device::getDefault();
    const cl::Context context(device);
    const cl::CommandQueue queue(context, device);

    const auto create = find<clCreateMailboxGPUP2P_fn>("clCreateMailboxGPUP2P");
    const auto header = find<clGetMailboxSourceGPUP2P_fn>("clGetMailboxSourceGPUP2P");
    void* page = nullptr;
    const cl::Buffer buffer(create(context(), device(), &page, nullptr));
    if (buffer() == nullptr)
        return 1; // the layer has printed the cause
    const p2p::Mailbox box(page);

    constexpr cl_uint rounds = 5;
    const cl::Program program(context, std::string(header()) + source);
    program.build();
    cl::Kernel kernel(program, "square");
    kernel.setArg(0, buffer);
    kernel.setArg(1, rounds);
    kernel.setArg(2,
                  cl_ulong{1} << (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU ? 24 : 34));
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
    queue.flush();

    for (cl_uint round = 1; round <= rounds; ++round) {
        box.data()[0] = 10 + round;
        box.post(round);
        if (box.wait(round, 60s) != p2p::WaitStatus::reached)
            throw std::runtime_error("the kernel did not answer");
        std::printf("%u squared is %u\n", box.data()[0], box.data()[1]);
    }
    queue.finish();
} catch (const std::exception& error) {
    std::fprintf(stderr, "mailbox: %s\n", error.what());
    return 1;
}
