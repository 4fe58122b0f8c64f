// SPDX-License-Identifier: MIT
// Measures the time from the software peer's marker write to the completion of a GPU kernel queued
// after clEnqueueWaitSignalAMD. The baseline releases the kernel with clSetUserEventStatus instead.
// The two alternate, a millisecond apart. No PCIe device is involved.
#include "session.hpp"
#include "support/threads.hpp"

#include <p2p/software_card.hpp>

using namespace bench;
using namespace std::chrono_literals;

int main() {
    const char* setting = std::getenv("GPUP2P_WAIT");
    const bool on_gpu = setting != nullptr && std::string_view(setting) == "gpu";
    const char* name = on_gpu ? "signal_to_kernel_gpu" : "signal_to_kernel";
    const Session cl;
    if (on_gpu && !cl.gpu) {
        skip(name, "this machine has no OpenCL GPU");
        return 0;
    }
    const p2p::SoftwareCard card;
    const auto wait_signal = cl.find<clEnqueueWaitSignalAMD_fn>("clEnqueueWaitSignalAMD");
    cl_mem frame = cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD);
    cl_bus_address_amd bus = {};
    check(cl.find<clEnqueueMakeBuffersResidentAMD_fn>("clEnqueueMakeBuffersResidentAMD")(
        cl.queue, 1, &frame, CL_TRUE, &bus, 0, nullptr, nullptr));
    check(clSetKernelArg(cl.tiny, 0, sizeof(cl_mem), &frame));
    static_cast<void>(cl.time_user_event(Clock::now())); // compiles the kernel

    Row row{.name = name, .unit = "us", .at_most = 1.2, .note = cl.device_name()};
    constexpr cl_uint warm_up = 100;
    Clock::time_point due = Clock::now();
    const auto next_turn = [&] {
        do
            due += 1ms;
        while (due < Clock::now() + 400us);
        return due;
    };
    for (cl_uint value = 1; value <= warm_up + 2000; ++value) {
        // On a CPU device the result would depend on which threads happen to share a core. All of
        // them exist by now.
        if (value == warm_up / 2 && !cl.gpu)
            run_apart_from_other_threads();
        check(wait_signal(cl.queue, frame, value, 0, nullptr, nullptr));
        const double ours = cl.time_kernel(nullptr, next_turn(),
                                           [&] { card.signal({bus.marker_bus_address}, value); });
        const double baseline = cl.time_user_event(next_turn());
        if (value > warm_up) {
            row.ours.push_back(ours);
            row.baseline.push_back(baseline);
        }
    }
    row.print();
}
