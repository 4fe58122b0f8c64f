// SPDX-License-Identifier: MIT
// Measures a round trip between the host and a running GPU kernel. The baseline is a bare loop on
// each side, which polls the same words and orders nothing. They alternate in batches.
#include "session.hpp"

#include <CL/cl_gpup2p_mailbox.h>
#include <p2p/mailbox.hpp>

using namespace bench;
using namespace std::chrono_literals;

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
    auto* const words = static_cast<p2p_mailbox*>(page);
    const auto echo = [&](const std::string& body) {
        return cl.build(cl.find<clGetMailboxSourceGPUP2P_fn>("clGetMailboxSourceGPUP2P")() +
                        ("kernel void k(global p2p_mailbox* box, uint value, uint end) {"
                         "    for (; value != end; ++value) {" +
                         body + "}}"));
    };
    const std::string wait = "if (!p2p_mailbox_wait(box, value, 1 << 22)) return;";
    const std::string store = "box->from_kernel = value;";
    cl_kernel ordered = echo(wait + "p2p_mailbox_signal(box, value);");
    cl_kernel unordered = echo(wait + store);
    cl_kernel bare = echo("while (box->to_kernel != value) {}" + store);

    cl_uint value = 1;
    const auto measure = [&](cl_kernel kernel, std::vector<double>& times) {
        const cl_uint first = value;
        const cl_uint end = first + 100;
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &mem));
        check(clSetKernelArg(kernel, 1, sizeof first, &first));
        check(clSetKernelArg(kernel, 2, sizeof end, &end));
        check(clEnqueueTask(cl.queue, kernel, 0, nullptr, nullptr));
        check(clFlush(cl.queue));
        for (; value != end; ++value) {
            const double micros = time_reply(words->from_kernel, value, [&] {
                if (kernel == bare) {
                    words->to_kernel = value;
                    return;
                }
                box.post(value);
                if (box.wait(value, 10s) != p2p::WaitStatus::reached)
                    throw std::runtime_error("the kernel did not answer");
            });
            if (value != first) // the first sample includes the launch
                times.push_back(micros);
        }
        check(clFinish(cl.queue));
    };

    Row row{.name = "mailbox_vs_event", .unit = "us", .at_most = 1.15, .note = cl.device_name()};
    Row plain{.name = "mailbox_unordered", .unit = "us", .note = "the reply is a plain store"};
    while (row.ours.size() < 2000) {
        measure(ordered, row.ours);
        measure(bare, row.baseline);
        measure(unordered, plain.ours);
    }
    row.print();
    plain.baseline = row.baseline;
    plain.print();
}
