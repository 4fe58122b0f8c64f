// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <thread>

namespace test {

using namespace std::chrono_literals;

Words pattern(std::uint32_t seed, std::size_t count) {
    Words words(count);
    for (std::uint32_t i = 0; i < count; ++i)
        words[i] = (seed << 24U) + i * 0x9E37'79B1U + 1;
    return words;
}

Words plus(Words words, std::uint32_t amount) {
    for (std::uint32_t& word : words)
        word += amount;
    return words;
}

cl_int status_of(cl_event event) {
    return info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        std::this_thread::sleep_for(500us);
    }
    return true;
}

bool finishes(cl_event event) {
    return eventually([&] { return status_of(event) <= CL_COMPLETE; });
}

bool completes(cl_event event) { return finishes(event) && status_of(event) == CL_COMPLETE; }

Rig::Rig(std::vector<cl_device_id> chosen) : devices(std::move(chosen)) {
    REQUIRE_OK(clGetPlatformIDs(1, &platform, nullptr));
    auto count = cl_uint(devices.size());
    if (count == 0) {
        REQUIRE_OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count));
        devices.resize(count);
        REQUIRE_OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr));
    }
    const auto notify = [](const char* text, const void*, std::size_t, void* self) {
        Rig& rig = *static_cast<Rig*>(self);
        const std::scoped_lock lock(rig.mutex_);
        rig.messages_.append(text).append("\n");
    };
    context = clCreateContext(nullptr, count, devices.data(), notify, this, nullptr);
    REQUIRE(context);
    queue = new_queue(devices.front());
    other = new_queue(devices.back());

    const auto find = [&](auto& function, const char* name) {
        function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(
            clGetExtensionFunctionAddressForPlatform(platform, name));
        REQUIRE(function);
    };
    find(wait_signal, "clEnqueueWaitSignalAMD");
    find(write_signal, "clEnqueueWriteSignalAMD");
    find(make_resident, "clEnqueueMakeBuffersResidentAMD");
}

Rig::~Rig() {
    for (cl_event event : events_)
        clReleaseEvent(event);
    if (add_)
        clReleaseKernel(add_);
    for (cl_mem mem : buffers_)
        clReleaseMemObject(mem);
    for (cl_command_queue each : queues_)
        clReleaseCommandQueue(each);
    clReleaseContext(context);
}

cl_command_queue Rig::new_queue(cl_device_id device, cl_command_queue_properties properties) {
    cl_command_queue made =
        clCreateCommandQueue(context, device ? device : devices.front(), properties, nullptr);
    REQUIRE(made);
    return queues_.emplace_back(made);
}

cl_mem Rig::buffer(cl_mem_flags flags, std::size_t size, const void* host) {
    cl_int error = -1;
    cl_mem mem = clCreateBuffer(context, flags, size, const_cast<void*>(host), &error);
    REQUIRE_OK(error);
    return buffers_.emplace_back(mem);
}

cl_int Rig::creation_error(cl_mem_flags flags, std::size_t size, const void* host) const {
    cl_int error = CL_SUCCESS;
    CHECK_FALSE(clCreateBuffer(context, flags, size, const_cast<void*>(host), &error));
    return error;
}

void Rig::release(cl_mem mem) {
    std::erase(buffers_, mem);
    REQUIRE_OK(clReleaseMemObject(mem));
}

cl_event Rig::own(cl_event event) {
    REQUIRE(event);
    return events_.emplace_back(event);
}

cl_event Rig::user_event() { return own(clCreateUserEvent(context, nullptr)); }

cl_bus_address_amd Rig::resident(cl_mem mem, cl_command_queue on) {
    cl_bus_address_amd addresses = {};
    REQUIRE_OK(make_resident(on ? on : queue, 1, &mem, CL_TRUE, &addresses, 0, nullptr, nullptr));
    return addresses;
}

cl_event Rig::wait(cl_mem mem, cl_uint value, cl_command_queue on,
                   const std::vector<cl_event>& after) {
    cl_event event = nullptr;
    REQUIRE_OK(wait_signal(on ? on : queue, mem, value, cl_uint(after.size()),
                           after.empty() ? nullptr : after.data(), &event));
    return own(event);
}

cl_event Rig::signal(cl_mem mem, cl_uint value, cl_command_queue on, cl_ulong offset) {
    cl_event event = nullptr;
    REQUIRE_OK(write_signal(on ? on : queue, mem, value, offset, 0, nullptr, &event));
    return own(event);
}

cl_int Rig::add(cl_mem to, cl_mem from, cl_uint amount, cl_command_queue on, cl_event* event) {
    if (!add_) {
        const char* source = "kernel void add(global uint* to, global const uint* from, uint n) {"
                             "    to[get_global_id(0)] = from[get_global_id(0)] + n;"
                             "}";
        cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
        REQUIRE_OK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
        add_ = clCreateKernel(program, "add", nullptr);
        clReleaseProgram(program);
    }
    REQUIRE_OK(clSetKernelArg(add_, 0, sizeof(cl_mem), &to));
    REQUIRE_OK(clSetKernelArg(add_, 1, sizeof(cl_mem), &from));
    REQUIRE_OK(clSetKernelArg(add_, 2, sizeof amount, &amount));
    return clEnqueueNDRangeKernel(on ? on : queue, add_, 1, nullptr, &frame_words, nullptr, 0,
                                  nullptr, event);
}

void Rig::write(cl_mem mem, const Words& words, cl_command_queue on, std::size_t offset) {
    REQUIRE_OK(clEnqueueWriteBuffer(on ? on : queue, mem, CL_TRUE, offset, words.size() * 4,
                                    words.data(), 0, nullptr, nullptr));
}

Words Rig::read(cl_mem mem, std::size_t count, cl_command_queue on) {
    Words words(count);
    REQUIRE_OK(clEnqueueReadBuffer(on ? on : queue, mem, CL_TRUE, 0, count * 4, words.data(), 0,
                                   nullptr, nullptr));
    return words;
}

cl_bus_address_amd Rig::window() const { return {card->window(), card->window() + frame_size}; }

std::string Rig::messages() {
    const std::scoped_lock lock(mutex_);
    return messages_;
}

void PacedRig::overtake() {
    if (is_nvidia()) // there, a waiting kernel holds up the waits of other queues
        return std::this_thread::sleep_for(20ms);
    for (int round = 0; round < 3; ++round) {
        cl_event event = wait(mem_, ++count_, apart_);
        card->signal(marker_, count_);
        REQUIRE(completes(event));
    }
}

bool PacedRig::stays_pending(cl_event event) {
    overtake();
    return status_of(event) > CL_COMPLETE;
}

} // namespace test
