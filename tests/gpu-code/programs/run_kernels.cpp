// SPDX-License-Identifier: MIT
// Usage: run_kernels SOURCE [OPTIONS]
// Runs each kernel of an OpenCL program as (global const uint* in, global uint* out), on the same
// random input. Prints a line for each: its name, and then the words of `out`.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

int main(int argc, char** argv) try {
    // A group is one and a half waves.
    constexpr std::size_t group = 96;
    constexpr std::size_t items = 3 * group;
    constexpr std::size_t words = 16 * items;
    std::ostringstream source;
    source << std::ifstream(argc > 1 ? argv[1] : "").rdbuf();
    cl::Program program(source.str());
    program.build(argc > 2 ? argv[2] : "");
    std::vector<cl::Kernel> kernels;
    program.createKernels(&kernels);

    std::vector<cl_uint> input(words);
    std::ranges::generate(input, std::mt19937());
    const cl::Buffer in(input.begin(), input.end(), true);
    for (const cl::Kernel& kernel : kernels) {
        std::vector<cl_uint> output(words);
        const cl::Buffer out(output.begin(), output.end(), false);
        cl::KernelFunctor<cl::Buffer, cl::Buffer>{kernel}(
            cl::EnqueueArgs(cl::NDRange(items), cl::NDRange(group)), in, out);
        cl::copy(out, output.begin(), output.end());
        std::cout << kernel.getInfo<CL_KERNEL_FUNCTION_NAME>();
        for (const cl_uint word : output)
            std::cout << ' ' << word;
        std::cout << '\n';
    }
} catch (const cl::BuildError& error) {
    for (const auto& [device, log] : error.getBuildLog())
        std::cerr << log << '\n';
    return 1;
} catch (const cl::Error& error) {
    std::cerr << error.what() << " failed with " << error.err() << '\n';
    return 1;
}
