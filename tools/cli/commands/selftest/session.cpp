// SPDX-License-Identifier: MIT
#include "session.hpp"

#include <CL/cl_gpup2p_mailbox.h>

#include <array>

namespace cli::selftest {

namespace {

// hold_frame is used by cache_check.cpp. `box` is a mailbox. The kernel accesses it directly,
// because the fences in the mailbox's own functions would invalidate the caches.
constexpr const char* source = R"(
kernel void count_stale(global const uint* frame, uint round, global uint* stale) {
    uint i = get_global_id(0);
    if (frame[i] != round * 0x9E3779B9u + i)
        atomic_inc(stale);
}

kernel void hold_frame(global const uint* frame, uint words, global volatile uint* box, ulong polls) {
    enum { to_kernel = 0, from_kernel = 256, data = 512, words_in_line = 16 };
    uint sum = 0;
    for (uint i = 0; i < words; i += words_in_line)
        sum += frame[i];
    box[data] = sum;
    box[from_kernel] = 1;
    for (; polls != 0; --polls) {
        if (box[to_kernel] == 1) {
            box[from_kernel] = 2;
            return;
        }
    }
})";

bool is_at(cl_device_id device, const p2p::PciAddress& address) {
    constexpr cl_device_info topology_amd = 0x4037;
    std::array<std::uint8_t, 24> topology{};
    return OPENCL(clGetDeviceInfo)(device, topology_amd, topology.size(), topology.data(),
                                   nullptr) == CL_SUCCESS &&
           topology[21] == address.bus && topology[22] == address.device;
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
    // The two queues must not share a hardware queue. `gpup2p run` sets the same value.
    setenv("GPU_MAX_HW_QUEUES", "16", 0);
    try {
        // Keep the user's layers, as an application would. It is harmless if ours is listed twice.
        const char* others = std::getenv("OPENCL_LAYERS");
        const std::string first =
            others != nullptr && *others != 0 ? others + std::string(":") : "";
        setenv("OPENCL_LAYERS", (first + layer_path()).c_str(), 1);
    } catch (const std::runtime_error& error) {
        throw Unavailable(error.what());
    }
}

} // namespace

Session::Session(const Subject& subject) {
    prepare_environment(subject);
    find_device(subject.gpu);
    if (text_of(device, CL_DEVICE_EXTENSIONS).find("cl_amd_bus_addressable") == std::string::npos)
        throw Unavailable(
            "this OpenCL loader does not support layers: use `gpup2p run -- gpup2p selftest`");

    context = opencl_create("clCreateContext", OPENCL(clReleaseContext), OPENCL(clCreateContext),
                            nullptr, 1U, &device, nullptr, nullptr);
    for (Queue* queue : {&reader, &second})
        *queue = opencl_create("clCreateCommandQueue", OPENCL(clReleaseCommandQueue),
                               OPENCL(clCreateCommandQueue), context.get(), device, 0U);
    program_ = opencl_build(context.get(), source);
    count_stale_ = kernel("count_stale");
}

void Session::find_device(const p2p::Gpu& gpu) {
    std::array<cl_platform_id, 16> platforms{};
    try {
        OPENCL(clGetPlatformIDs)(platforms.size(), platforms.data(), nullptr);
    } catch (const std::runtime_error& error) {
        throw Unavailable(error.what());
    }
    for (cl_platform_id platform : platforms) {
        std::array<cl_device_id, 64> devices{};
        if (platform == nullptr)
            break;
        OPENCL(clGetDeviceIDs)
        (platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr);
        for (cl_device_id each : devices) {
            if (each != nullptr && is_at(each, gpu.address)) {
                platform_ = platform;
                device = each;
                is_the_gpu = true;
                return;
            }
        }
        if (platform_ == nullptr &&
            OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS)
            platform_ = platform;
    }
    if (platform_ == nullptr)
        throw Unavailable("no OpenCL runtime supports this GPU");
}

void* Session::extension(const char* name) const {
    void* function = OPENCL(clGetExtensionFunctionAddressForPlatform)(platform_, name);
    if (function == nullptr)
        throw Unavailable(std::string("the layer is not loaded, as there is no ") + name);
    return function;
}

Buffer Session::buffer(cl_mem_flags flags, std::size_t size, void* host) const {
    return opencl_create("clCreateBuffer", OPENCL(clReleaseMemObject), OPENCL(clCreateBuffer),
                         context.get(), flags, size, host);
}

Buffer Session::counter() const {
    cl_uint zero = 0;
    return buffer(CL_MEM_COPY_HOST_PTR, sizeof zero, &zero);
}

Mailbox Session::mailbox() const {
    Mailbox made;
    cl_int status = CL_SUCCESS;
    cl_mem box =
        EXTENSION(*this, clCreateMailboxGPUP2P)(context.get(), device, &made.page, &status);
    if (status == CL_INVALID_OPERATION)
        throw Unavailable("a running kernel does not see host memory");
    opencl_check(status, "clCreateMailboxGPUP2P");
    made.buffer = {box, OPENCL(clReleaseMemObject)};
    return made;
}

Kernel kernel_of(const std::shared_ptr<_cl_program>& program, const char* name) {
    return opencl_create("clCreateKernel", OPENCL(clReleaseKernel), OPENCL(clCreateKernel),
                         program.get(), name);
}

std::string Session::describe() const {
    return text_of(device, CL_DEVICE_NAME) + " " + text_of(device, CL_DRIVER_VERSION);
}

void Session::count_stale(const Buffer& frame, cl_uint round, const Buffer& counter,
                          std::size_t words) const {
    set_arguments(count_stale_, frame.get(), round, counter.get());
    launch(count_stale_, words);
}

void Session::launch(const Kernel& kernel, std::size_t items, const std::size_t* group) const {
    check_command(OPENCL(clEnqueueNDRangeKernel)(reader.get(), kernel.get(), 1, nullptr, &items,
                                                 group, 0, nullptr, nullptr));
}

std::vector<cl_uint> Session::read_words(const Buffer& buffer, std::size_t count) const {
    std::vector<cl_uint> words(count);
    check_command(OPENCL(clEnqueueReadBuffer)(reader.get(), buffer.get(), CL_TRUE, 0,
                                              count * sizeof(cl_uint), words.data(), 0, nullptr,
                                              nullptr));
    return words;
}

} // namespace cli::selftest
