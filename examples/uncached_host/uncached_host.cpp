// SPDX-License-Identifier: MIT
// Shares uncached host memory between the card, the CPU and every device of one OpenCL context.
// libp2p sets the caching, so the OpenCL runtime cannot change it.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <p2p/pin.hpp>

#include <cstdio>

constexpr const char* source = R"(
kernel void add(global uint* to, global const uint* from, uint n) {
    to[get_global_id(0)] = from[get_global_id(0)] + n;
}
)";

int main() try {
    constexpr std::size_t words = 16384;
    const p2p::Pin pin = p2p::Pin::host(p2p::Peer::open(), words * 4, p2p::Caching::uncached);
    const std::span<std::byte> memory = pin.map();

    std::vector<cl::Device> devices;
    cl::Platform::getDefault().getDevices(CL_DEVICE_TYPE_ALL, &devices);
    const cl::Context context(devices);
    const cl::Buffer buffer(context, CL_MEM_USE_HOST_PTR, memory.size(), memory.data());

    const cl::Program program(context, source);
    program.build();
    cl::Kernel kernel(program, "add");
    kernel.setArg(0, buffer);
    kernel.setArg(1, buffer);
    kernel.setArg(2, cl_uint{1});
    for (const cl::Device& device : devices) {
        const cl::CommandQueue queue(context, device);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, words);
        queue.finish();
    }
    const auto* result = reinterpret_cast<const volatile cl_uint*>(memory.data());
    std::printf("%zu devices counted to %u in %s memory at %s\n", devices.size(), result[words - 1],
                std::string(to_string(pin.info().caching)).c_str(),
                to_string(pin.address()).c_str());
} catch (const std::exception& error) {
    std::fprintf(stderr, "uncached_host: %s\n", error.what());
    return 1;
}
