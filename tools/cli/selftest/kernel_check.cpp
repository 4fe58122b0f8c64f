// SPDX-License-Identifier: MIT
// Goes the way an application does: through the OpenCL layer, with a kernel behind each wait.
#include "checks.hpp"
#include "opencl.hpp"

#include <CL/cl_amd_bus_addressable_memory.h>

#include <array>

namespace cli::selftest {

namespace {

constexpr const char* source = R"(
kernel void count_stale(global const uint* frame, uint round, global uint* stale) {
    uint i = get_global_id(0);
    if (frame[i] != round * 0x9E3779B9u + i)
        atomic_inc(stale);
})";

bool is_at(cl_device_id device, const p2p::PciAddress& address) {
    constexpr cl_device_info topology_amd = 0x4037;
    std::array<std::uint8_t, 24> topology{};
    return OPENCL(clGetDeviceInfo)(device, topology_amd, topology.size(), topology.data(),
                                   nullptr) == CL_SUCCESS &&
           topology[21] == address.bus && topology[22] == address.device;
}

struct Device {
    cl_platform_id platform = nullptr;
    cl_device_id id = nullptr;
    bool is_the_gpu = false;
};

/// The GPU itself; or else a CPU device, which can compute on the BAR.
Device find_device(const p2p::Gpu& gpu) {
    std::array<cl_platform_id, 16> platforms{};
    try {
        OPENCL(clGetPlatformIDs)(platforms.size(), platforms.data(), nullptr);
    } catch (const std::runtime_error& error) {
        throw Unavailable(error.what());
    }
    Device found;
    for (cl_platform_id platform : platforms) {
        std::array<cl_device_id, 64> devices{};
        if (platform == nullptr)
            break;
        OPENCL(clGetDeviceIDs)
        (platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr);
        for (cl_device_id device : devices) {
            if (device != nullptr && is_at(device, gpu.address))
                return {platform, device, true};
        }
        if (found.id == nullptr && OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1,
                                                          &found.id, nullptr) == CL_SUCCESS)
            found.platform = platform;
    }
    if (found.platform == nullptr)
        throw Unavailable("no OpenCL runtime serves this GPU");
    return found;
}

std::string text_of(cl_device_id device, cl_device_info query) {
    std::string text(16384, '\0');
    OPENCL(clGetDeviceInfo)(device, query, text.size() - 1, text.data(), nullptr);
    text.resize(text.find('\0'));
    return text;
}

void prepare_environment(const Subject& subject) {
    setenv("GPUP2P_PEER", subject.peer.name().c_str(), 1);
    setenv("GPUP2P_GPU", to_string(subject.gpu.address).c_str(), 1);
    setenv("GPUP2P_ROUTE", std::string(to_string(subject.route)).c_str(), 1);
    setenv("GPUP2P_WAIT_TIMEOUT_MS", "60000", 1);
    try {
        setenv("OPENCL_LAYERS", layer_path().c_str(), 1);
    } catch (const std::runtime_error& error) {
        throw Unavailable(error.what());
    }
}

} // namespace

#define EXTENSION(function)                                                                        \
    reinterpret_cast<function##_fn>(                                                               \
        OPENCL(clGetExtensionFunctionAddressForPlatform)(device.platform, #function))

std::string check_kernel_reads(const Subject& subject) {
    prepare_environment(subject);
    const Device device = find_device(subject.gpu);
    if (text_of(device.id, CL_DEVICE_EXTENSIONS).find("cl_amd_bus_addressable") ==
        std::string::npos)
        throw Unavailable(
            "this OpenCL loader takes no layers: use `gpup2p run -- gpup2p selftest`");

    const auto context =
        opencl_create("clCreateContext", OPENCL(clReleaseContext), OPENCL(clCreateContext), nullptr,
                      1U, &device.id, nullptr, nullptr);
    const auto new_queue = [&] {
        return opencl_create("clCreateCommandQueue", OPENCL(clReleaseCommandQueue),
                             OPENCL(clCreateCommandQueue), context.get(), device.id, 0U);
    };
    const auto new_buffer = [&](cl_mem_flags flags, std::size_t size, void* pointer) {
        return opencl_create("clCreateBuffer", OPENCL(clReleaseMemObject), OPENCL(clCreateBuffer),
                             context.get(), flags, size, pointer);
    };
    const auto reader = new_queue();
    const auto writer = new_queue();

    const auto program = opencl_build(context.get(), source);
    const auto kernel = opencl_create("clCreateKernel", OPENCL(clReleaseKernel),
                                      OPENCL(clCreateKernel), program.get(), "count_stale");

    // Writes to the alias reach the surface through the BAR, and the runtime does not know of them.
    const auto surface = new_buffer(CL_MEM_BUS_ADDRESSABLE_AMD, frame_size, nullptr);
    cl_mem frame = surface.get();
    cl_bus_address_amd addresses = {};
    opencl_check(EXTENSION(clEnqueueMakeBuffersResidentAMD)(reader.get(), 1, &frame, CL_TRUE,
                                                            &addresses, 0, nullptr, nullptr),
                 "clEnqueueMakeBuffersResidentAMD");
    const auto alias = new_buffer(CL_MEM_EXTERNAL_PHYSICAL_AMD, frame_size, &addresses);
    cl_uint stale = 0;
    const auto counter = new_buffer(CL_MEM_COPY_HOST_PTR, sizeof stale, &stale);
    cl_mem count = counter.get();

    const auto check = [](cl_int status) { opencl_check(status, "a command"); };
    for (cl_uint round = 1; round <= subject.rounds; ++round) {
        const std::size_t items = frame_words;
        check(OPENCL(clSetKernelArg)(kernel.get(), 0, sizeof(cl_mem), &frame));
        check(OPENCL(clSetKernelArg)(kernel.get(), 1, sizeof round, &round));
        check(OPENCL(clSetKernelArg)(kernel.get(), 2, sizeof(cl_mem), &count));
        check(EXTENSION(clEnqueueWaitSignalAMD)(reader.get(), frame, round, 0, nullptr, nullptr));
        check(OPENCL(clEnqueueNDRangeKernel)(reader.get(), kernel.get(), 1, nullptr, &items,
                                             nullptr, 0, nullptr, nullptr));
        check(OPENCL(clFlush)(reader.get()));

        check(OPENCL(clEnqueueWriteBuffer)(writer.get(), alias.get(), CL_TRUE, 0, frame_size,
                                           frame_of(round).data(), 0, nullptr, nullptr));
        check(EXTENSION(clEnqueueWriteSignalAMD)(writer.get(), alias.get(), round, 0, 0, nullptr,
                                                 nullptr));
        check(OPENCL(clFinish)(writer.get()));

        check(OPENCL(clEnqueueReadBuffer)(reader.get(), count, CL_TRUE, 0, sizeof stale, &stale, 0,
                                          nullptr, nullptr));
        if (stale != 0)
            throw std::runtime_error("the kernel read " + std::to_string(stale) +
                                     " stale words in frame " + std::to_string(round));
    }

    // A runtime that ran no kernel would have counted nothing, too.
    const cl_uint never_sent = 0;
    const std::size_t one = 1;
    check(OPENCL(clSetKernelArg)(kernel.get(), 1, sizeof never_sent, &never_sent));
    check(OPENCL(clEnqueueNDRangeKernel)(reader.get(), kernel.get(), 1, nullptr, &one, nullptr, 0,
                                         nullptr, nullptr));
    check(OPENCL(clEnqueueReadBuffer)(reader.get(), count, CL_TRUE, 0, sizeof stale, &stale, 0,
                                      nullptr, nullptr));
    if (stale != 1)
        throw std::runtime_error("the kernel did not notice a wrong frame");

    return std::to_string(subject.rounds) + " frames, none stale, on " +
           text_of(device.id, CL_DEVICE_NAME) + " " + text_of(device.id, CL_DRIVER_VERSION) +
           (device.is_the_gpu ? "" : " (a CPU, so the GPU's caches are untested)");
}

} // namespace cli::selftest
