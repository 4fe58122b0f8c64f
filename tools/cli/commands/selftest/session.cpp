// SPDX-License-Identifier: MIT
#include "session.hpp"

#include <CL/cl_gpup2p_mailbox.h>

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

void prepare_environment(const Subject& subject) {
    setenv("GPUP2P_PEER", subject.peer.name().c_str(), 1);
    setenv("GPUP2P_GPU", to_string(subject.gpu.address).c_str(), 1);
    setenv("GPUP2P_ROUTE", std::string(to_string(subject.route)).c_str(), 1);
    setenv("GPUP2P_WAIT_TIMEOUT_MS", "60000", 1);
    // The two queues must not share a hardware queue. `gpup2p run` sets the same value.
    setenv("GPU_MAX_HW_QUEUES", "16", 0);
    try {
        // Keep the user's layers, as an application would.
        setenv("OPENCL_LAYERS", list_with("OPENCL_LAYERS", layer_path()).c_str(), 1);
    } catch (const std::runtime_error& error) {
        throw Unavailable(error.what());
    }
}

cl::Device find_device(const Subject& subject) try {
    prepare_environment(subject);
    const cl::Api& api = cl::loader();
    std::vector<cl_device_id> devices = cl::Device::list(api, CL_DEVICE_TYPE_ALL);
    std::erase_if(devices, [&](cl_device_id each) {
        return !cl::Device{api, each}.is_at(subject.gpu.address);
    });
    if (devices.empty())
        devices = cl::Device::list(api, CL_DEVICE_TYPE_CPU);
    if (devices.empty())
        throw Unavailable("no OpenCL runtime supports this GPU");
    const cl::Device device = {api, devices.front()};
    if (!contains(device.text(CL_DEVICE_EXTENSIONS), "cl_amd_bus_addressable"))
        throw Unavailable(
            "this OpenCL loader does not support layers: use `gpup2p run -- gpup2p selftest`");
    return device;
} catch (const p2p::Error& error) {
    throw Unavailable(error.what());
}

} // namespace

Session::Session(const Subject& subject)
    : device(find_device(subject)), is_the_gpu(device.is_at(subject.gpu.address)),
      program_(context.build(source)), count_stale_(kernel("count_stale")) {}

void* Session::extension(const char* name) const {
    void* function = device.api.clGetExtensionFunctionAddressForPlatform(device.platform(), name);
    if (function == nullptr)
        throw Unavailable(std::string("the layer is not loaded, as there is no ") + name);
    return function;
}

Buffer Session::counter() const {
    cl_uint zero = 0;
    return context.buffer(CL_MEM_COPY_HOST_PTR, sizeof zero, &zero);
}

Mailbox Session::mailbox() const {
    Mailbox made;
    cl_int status = CL_SUCCESS;
    cl_mem box =
        EXTENSION(*this, clCreateMailboxGPUP2P)(context.handle, device.handle, &made.page, &status);
    if (status == CL_INVALID_OPERATION)
        throw Unavailable("a running kernel does not see host memory");
    cl::check(status, "create a mailbox");
    made.buffer = {box, device.api.clReleaseMemObject};
    return made;
}

void Session::count_stale(const Buffer& frame, cl_uint round, const Buffer& counter,
                          std::size_t words) const {
    context.set_arguments(count_stale_.get(), frame.get(), round, counter.get());
    context.launch(reader.get(), count_stale_.get(), words, 0);
}

std::vector<cl_uint> Session::read_words(const Buffer& buffer, std::size_t count) const {
    std::vector<cl_uint> words(count);
    context.read(reader.get(), buffer.get(), words.data(), count * sizeof(cl_uint));
    return words;
}

} // namespace cli::selftest
