// SPDX-License-Identifier: MIT
// Measures the time from the software peer's marker write until the host sees the first store of a
// GPU kernel that is queued after clEnqueueWaitSignalAMD. The baseline queues a bare polling kernel
// in place of that call.
#include "session.hpp"

#include <CL/cl_gpup2p_mailbox.h>
#include <p2p/mailbox_device.h>
#include <p2p/software_card.hpp>

using namespace bench;

int main() {
    const Session cl;
    if (!cl.gpu) {
        skip("gate_to_kernel", "this machine has no OpenCL GPU");
        return 0;
    }
    const p2p::SoftwareCard card;
    const auto wait_signal = cl.find<clEnqueueWaitSignalAMD_fn>("clEnqueueWaitSignalAMD");
    cl_mem frame = cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD);
    cl_bus_address_amd bus = {};
    check(cl.find<clEnqueueMakeBuffersResidentAMD_fn>("clEnqueueMakeBuffersResidentAMD")(
        cl.queue, 1, &frame, CL_TRUE, &bus, 0, nullptr, nullptr));
    void* page = nullptr;
    cl_int error = CL_SUCCESS;
    cl_mem mailbox = cl.find<clCreateMailboxGPUP2P_fn>("clCreateMailboxGPUP2P")(
        cl.context, cl.device, &page, &error);
    check(error);

    const std::string head = cl.find<clGetMailboxSourceGPUP2P_fn>("clGetMailboxSourceGPUP2P")() +
                             std::string("kernel void k(global p2p_mailbox* box, uint value)");
    cl_kernel poll = cl.build(head + "{ p2p_mailbox_wait(box, value, 1UL << 24); }");
    cl_kernel work = cl.build(head + "{ box->from_kernel = value; }");
    const auto launch = [&](cl_kernel kernel, cl_mem box, cl_uint value) {
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &box));
        check(clSetKernelArg(kernel, 1, sizeof value, &value));
        check(clEnqueueTask(cl.queue, kernel, 0, nullptr, nullptr));
    };
    const auto measure = [&](cl_ulong word, cl_uint value) {
        launch(work, mailbox, value);
        check(clFlush(cl.queue));
        // Unlike signal(), write() wakes no thread, which would delay the one that keeps the time.
        const auto bytes = std::as_bytes(std::span(&value, 1));
        const double micros = time_reply(static_cast<p2p_mailbox*>(page)->from_kernel, value,
                                         [&] { card.write({word}, bytes); });
        check(clFinish(cl.queue));
        return micros;
    };

    Row row{.name = "gate_to_kernel",
            .unit = "us",
            .at_most = 1.15,
            .p99_at_most = 1.5,
            .note = cl.device_name()};
    for (cl_uint value = 1; value < 6200; value += 2) {
        check(wait_signal(cl.queue, frame, value, 0, nullptr, nullptr));
        const double ours = measure(bus.marker_bus_address, value);
        launch(poll, frame, value + 1);
        const double baseline = measure(bus.surface_bus_address, value + 1);
        if (value > 200) {
            row.ours.push_back(ours);
            row.baseline.push_back(baseline);
        }
    }
    row.print();
}
