// SPDX-License-Identifier: MIT
// Compares a round trip between the host and a running GPU kernel with the time from
// clSetUserEventStatus to the completion of a GPU kernel. The two alternate in batches, with a
// millisecond between samples.
#include "session.hpp"

#include <CL/cl_gpup2p_mailbox.h>
#include <p2p/mailbox.hpp>

using namespace bench;
using namespace std::chrono_literals;

constexpr const char* echo_source = R"(
kernel void k(global p2p_mailbox* box, uint first, uint last) {
    for (uint value = first; value <= last && p2p_mailbox_wait(box, value, 1 << 22); ++value)
        p2p_mailbox_signal(box, value);
}
)";

int main() {
    const Session cl;
    if (!cl.gpu) {
        skip("mailbox_vs_event", "this machine has no OpenCL GPU");
        return 0;
    }
    void* page = nullptr;
    cl_int error = CL_SUCCESS;
    cl_mem mem = cl.find<clCreateMailboxGPUP2P_fn>("clCreateMailboxGPUP2P")(cl.context, cl.device,
                                                                            &page, &error);
    check(error);
    const p2p::Mailbox box(page);
    const std::string header = cl.find<clGetMailboxSourceGPUP2P_fn>("clGetMailboxSourceGPUP2P")();
    cl_kernel echo = cl.build(header + echo_source);
    cl_mem plain = cl.buffer(CL_MEM_READ_WRITE);
    check(clSetKernelArg(echo, 0, sizeof(cl_mem), &mem));
    check(clSetKernelArg(cl.tiny, 0, sizeof(cl_mem), &plain));

    Row row{.name = "mailbox_vs_event", .unit = "us", .at_most = 0.1, .note = cl.device_name()};
    constexpr cl_uint batch = 100;
    for (cl_uint first = 1; first < 20 * batch; first += batch) {
        const cl_uint last = first + batch - 1;
        check(clSetKernelArg(echo, 1, sizeof first, &first));
        check(clSetKernelArg(echo, 2, sizeof last, &last));
        check(clEnqueueTask(cl.queue, echo, 0, nullptr, nullptr));
        check(clFlush(cl.queue));
        for (cl_uint value = first; value <= last; ++value) {
            pause_until(Clock::now() + 1ms);
            const Clock::time_point start = Clock::now();
            box.post(value);
            if (box.wait(value, 10s) != p2p::WaitStatus::reached)
                throw std::runtime_error("the kernel did not answer");
            if (value != first) // the first sample includes the launch
                row.ours.push_back(seconds_since(start) * 1e6);
        }
        check(clFinish(cl.queue));
        for (cl_uint i = 0; i < batch; ++i)
            row.baseline.push_back(cl.time_user_event(Clock::now() + 1ms));
    }
    row.print();
}
