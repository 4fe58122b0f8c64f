// SPDX-License-Identifier: MIT
#include "rig.hpp"

#include <CL/cl_gpup2p_mailbox.h>
#include <p2p/mailbox.hpp>

using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr const char* echo_source = R"(
kernel void echo(global p2p_mailbox* box, uint first, uint rounds, ulong polls) {
    for (uint value = first; value != first + rounds; ++value) {
        if (!p2p_mailbox_wait(box, value, polls))
            return;
        box->data[1] = box->data[0] * 3;
        p2p_mailbox_signal(box, value);
    }
}
)";

struct MailboxRig : Rig {
    MailboxRig() = default;
    MailboxRig(const MailboxRig&) = delete;
    MailboxRig& operator=(const MailboxRig&) = delete;
    ~MailboxRig() {
        clFinish(queue);
        if (echo)
            clReleaseKernel(echo);
        if (mem)
            clReleaseMemObject(mem);
    }

    cl_int create(void** page, cl_device_id device) {
        cl_int error = -1;
        mem = reinterpret_cast<clCreateMailboxGPUP2P_fn>(clGetExtensionFunctionAddressForPlatform(
            platform, "clCreateMailboxGPUP2P"))(context, device, page, &error);
        return error;
    }

    cl_event start_echo(cl_uint first, cl_uint rounds, cl_ulong polls) {
        const auto header = reinterpret_cast<clGetMailboxSourceGPUP2P_fn>(
            clGetExtensionFunctionAddressForPlatform(platform, "clGetMailboxSourceGPUP2P"));
        const char* sources[] = {header(), echo_source};
        cl_program program = clCreateProgramWithSource(context, 2, sources, nullptr, nullptr);
        REQUIRE_OK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
        echo = clCreateKernel(program, "echo", nullptr);
        REQUIRE_OK(clSetKernelArg(echo, 0, sizeof(cl_mem), &mem));
        REQUIRE_OK(clSetKernelArg(echo, 1, sizeof first, &first));
        REQUIRE_OK(clSetKernelArg(echo, 2, sizeof rounds, &rounds));
        REQUIRE_OK(clSetKernelArg(echo, 3, sizeof polls, &polls));
        cl_event event = nullptr;
        REQUIRE_OK(clEnqueueTask(queue, echo, 0, nullptr, &event));
        REQUIRE_OK(clFlush(queue));
        clReleaseProgram(program);
        return own(event);
    }

    cl_mem mem = nullptr;
    cl_kernel echo = nullptr; ///< kept, as NVIDIA's runtime blocks a release while it runs
};

/// Returns a poll limit that lasts at least ten seconds on any device.
cl_ulong patience(cl_device_id device) {
    const bool cpu =
        info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    return cl_ulong{1} << (cpu ? 35U : 25U);
}

} // namespace

TEST_CASE_METHOD(MailboxRig, "a running kernel answers each message, across the wrap",
                 "[mailbox]") {
    void* page = nullptr;
    REQUIRE_OK(create(&page, devices.front()));
    const p2p::Mailbox box(page);
    constexpr cl_uint first = 0xFFFF'FF80;
    constexpr cl_uint rounds = 256;
    box.post(first - 1);
    static_cast<p2p_mailbox*>(page)->from_kernel = first - 1;
    cl_event kernel = start_echo(first, rounds, patience(devices.front()));
    CHECK(box.wait(first, 20ms) == p2p::WaitStatus::timed_out);
    for (cl_uint value = first; value != first + rounds; ++value) {
        box.data()[0] = value * 7;
        box.post(value);
        REQUIRE(box.wait(value, 60s) == p2p::WaitStatus::reached);
        REQUIRE(box.data()[1] == value * 21);
    }
    CHECK(completes(kernel));
}

TEST_CASE_METHOD(MailboxRig, "a kernel's wait ends at its bound", "[mailbox]") {
    void* page = nullptr;
    REQUIRE_OK(create(&page, devices.front()));
    CHECK(completes(start_echo(1, 1, 1000)));
    const p2p::Mailbox box(page);
    CHECK(box.reply() == 0);
    std::stop_source stop;
    stop.request_stop();
    CHECK(box.wait(1, p2p::forever, stop.get_token()) == p2p::WaitStatus::cancelled);
}

TEST_CASE("the card posts to a kernel, or the device is refused that page", "[mailbox]") {
    const p2p::Pin pin = p2p::Pin::host(p2p::Peer::open(), p2p::Mailbox::size);
    MailboxRig rig;
    void* page = pin.map().data();
    const cl_int error = rig.create(&page, rig.devices.front());
    if (clGetExtensionFunctionAddressForPlatform(rig.platform, "clCreateBufferNV")) {
        CHECK(error == CL_INVALID_OPERATION);
        CHECK_THAT(rig.messages(), contains("does not see this memory"));
        return;
    }
    REQUIRE_OK(error);
    cl_event kernel = rig.start_echo(4, 2, patience(rig.devices.front()));
    rig.card->signal(pin.address().value, 4);
    CHECK(p2p::Mailbox(page).wait(4, 60s) == p2p::WaitStatus::reached);
    CHECK(status_of(kernel) > CL_COMPLETE);
    rig.card->signal(pin.address().value, 5);
    CHECK(p2p::Mailbox(page).wait(5, 60s) == p2p::WaitStatus::reached);
}

TEST_CASE_METHOD(MailboxRig, "a mailbox needs an aligned page and a device of the context") {
    void* page = reinterpret_cast<void*>(0x1004);
    CHECK_THROWS_AS(p2p::Mailbox(page), p2p::Error);
    CHECK(create(&page, devices.front()) == CL_INVALID_HOST_PTR);
    CHECK(create(nullptr, devices.front()) == CL_INVALID_HOST_PTR);
    page = nullptr;
    CHECK(create(&page, nullptr) == CL_INVALID_DEVICE);
}

TEST_CASE_METHOD(MailboxRig, "a device whose kernel never answers gets no mailbox",
                 "[.incoherent]") {
    void* page = nullptr;
    CHECK(create(&page, devices.front()) == CL_INVALID_OPERATION);
    CHECK_THAT(messages(), contains("does not see this memory"));
    CHECK_FALSE(page);
}
