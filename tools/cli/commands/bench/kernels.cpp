// SPDX-License-Identifier: MIT
#include "kernels.hpp"

#include <p2p/copy.hpp>

#include <algorithm>
#include <array>

namespace cli::bench {
namespace {

// `scan` writes nothing if the buffer contains what `fill` wrote. The conditional write prevents
// the compiler from removing the reads.
constexpr const char* source = R"(
kernel void fill(global uint4* data, uint value) { data[get_global_id(0)] = value; }
kernel void scan(global uint4* data, uint value) {
    if (any(data[get_global_id(0)] != value))
        data[0] = ~value;
})";

std::vector<cl_device_id> find_devices() {
    std::array<cl_platform_id, 16> platforms{};
    OPENCL(clGetPlatformIDs)(platforms.size(), platforms.data(), nullptr);
    for (const cl_device_type type :
         std::array<cl_device_type, 2>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL})
        for (cl_platform_id platform : platforms) {
            std::vector<cl_device_id> devices(16);
            if (platform != nullptr &&
                OPENCL(clGetDeviceIDs)(platform, type, 16, devices.data(), nullptr) == CL_SUCCESS) {
                std::erase(devices, nullptr);
                return devices;
            }
        }
    throw std::runtime_error("there is no OpenCL device: install ROCm");
}

bool is_gpu(cl_device_id device) {
    cl_device_type type = 0;
    OPENCL(clGetDeviceInfo)(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
    return (type & CL_DEVICE_TYPE_GPU) != 0;
}

} // namespace

Kernels::Kernels() : devices_(find_devices()) {
    for (cl_device_id device : devices_) {
        std::array<char, 256> name{};
        OPENCL(clGetDeviceInfo)(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
        names_.emplace_back(name.data());
    }
    context_ =
        opencl_create("clCreateContext", OPENCL(clReleaseContext), OPENCL(clCreateContext), nullptr,
                      static_cast<cl_uint>(devices_.size()), devices_.data(), nullptr, nullptr);
    program_ = opencl_build(context_.get(), source);
}

Bandwidth Kernels::measure(std::size_t device, const p2p::Pin& pin) const {
    // A GPU reaches VRAM as an ordinary buffer, not through the CPU's mapping of its BAR.
    const bool native = pin.info().placement == p2p::Placement::vram && is_gpu(devices_[device]);
    const std::span mapping = pin.map();
    std::vector<cl_uint> words(mapping.size() / sizeof(cl_uint));
    p2p::copy_to_mapping(mapping, std::as_bytes(std::span(words)));
    const auto buffer =
        opencl_create("clCreateBuffer", OPENCL(clReleaseMemObject), OPENCL(clCreateBuffer),
                      context_.get(), cl_mem_flags(native ? 0 : CL_MEM_USE_HOST_PTR),
                      mapping.size(), native ? nullptr : mapping.data());
    const auto queue =
        opencl_create("clCreateCommandQueue", OPENCL(clReleaseCommandQueue),
                      OPENCL(clCreateCommandQueue), context_.get(), devices_[device], 0U);

    constexpr cl_uint value = 0x600DF00D;
    const auto rate = [&](const char* name) {
        const auto kernel = opencl_create("clCreateKernel", OPENCL(clReleaseKernel),
                                          OPENCL(clCreateKernel), program_.get(), name);
        cl_mem memory = buffer.get();
        const std::size_t items = mapping.size() / sizeof(cl_uint4);
        opencl_check(OPENCL(clSetKernelArg)(kernel.get(), 0, sizeof(cl_mem), &memory), name);
        opencl_check(OPENCL(clSetKernelArg)(kernel.get(), 1, sizeof value, &value), name);
        return static_cast<double>(mapping.size()) / 1e9 / median_seconds([&] {
                   opencl_check(OPENCL(clEnqueueNDRangeKernel)(queue.get(), kernel.get(), 1,
                                                               nullptr, &items, nullptr, 0, nullptr,
                                                               nullptr),
                                name);
                   opencl_check(OPENCL(clFinish)(queue.get()), "clFinish");
               });
    };
    const Bandwidth bandwidth{rate("fill"), rate("scan")};
    p2p::copy_from_mapping(std::as_writable_bytes(std::span(words)), mapping);
    if (!native && std::any_of(words.begin(), words.end(), [](cl_uint w) { return w != value; }))
        throw std::runtime_error("this OpenCL device works on a copy, not on the memory itself");
    return bandwidth;
}

} // namespace cli::bench
