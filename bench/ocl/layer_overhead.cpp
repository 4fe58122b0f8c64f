// SPDX-License-Identifier: MIT
// Counts, by single-stepping, the instructions that the calling thread runs for clSetKernelArg and
// clEnqueueNDRangeKernel. A layer applies to a whole process, so each case runs in its own child.
#include "session.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

using namespace bench;

namespace {

constexpr int samples = 15;

/// Stops before and after each pair of calls. With `watched`, an external buffer uses a bounce
/// buffer, which makes the layer inspect every argument and launch, as it does on ROCm.
[[noreturn]] void child(const char* layer, bool watched) {
    ::unsetenv("OPENCL_LAYERS");
    if (layer)
        ::setenv("OPENCL_LAYERS", layer, 1);
    ::setenv("GPUP2P_PEER", "software", 1);
    ::setenv("GPUP2P_EXTERNAL", "staged", 1);
    ::setenv("GPUP2P_LOG", "off", 1);
    const Session cl;
    alignas(4096) static char page[4096];
    cl_mem mem =
        layer ? cl.buffer(CL_MEM_BUS_ADDRESSABLE_AMD) : cl.buffer(CL_MEM_USE_HOST_PTR, page);
    if (cl_bus_address_amd bus = {}; watched) {
        check(cl.find<clEnqueueMakeBuffersResidentAMD_fn>("clEnqueueMakeBuffersResidentAMD")(
            cl.queue, 1, &mem, CL_TRUE, &bus, 0, nullptr, nullptr));
        static_cast<void>(cl.buffer(CL_MEM_EXTERNAL_PHYSICAL_AMD, &bus));
    }
    const std::size_t one = 1;
    const auto launch = [&] {
        check(clSetKernelArg(cl.tiny, 0, sizeof(cl_mem), &mem));
        check(
            clEnqueueNDRangeKernel(cl.queue, cl.tiny, 1, nullptr, &one, &one, 0, nullptr, nullptr));
    };
    // While the queue is blocked no other thread runs, so the count is repeatable.
    cl_event hold = clCreateUserEvent(cl.context, nullptr);
    check(clEnqueueBarrierWithWaitList(cl.queue, 1, &hold, nullptr));
    // Warm up until the heap's free chunks, which differ between the cases, are used up.
    for (int i = 0; i < 20000; ++i)
        launch();
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0)
        ::_exit(1);
    for (;;) {
        ::raise(SIGUSR1);
        launch();
        ::raise(SIGUSR1); // from here to the next stop is the cost of stopping
    }
}

class Counter {
public:
    Counter(const char* layer, bool watched) : pid_(::fork()) {
        if (pid_ == 0)
            child(layer, watched);
        static_cast<void>(next_stop());
        ::ptrace(PTRACE_SETOPTIONS, pid_, nullptr, PTRACE_O_EXITKILL);
    }

    double sample() {
        const long with_calls = steps();
        return double(with_calls - steps());
    }

private:
    [[nodiscard]] int next_stop() const {
        int status = 0;
        if (::waitpid(pid_, &status, 0) != pid_ || !WIFSTOPPED(status))
            throw std::runtime_error("the child failed, or may not be traced");
        return WSTOPSIG(status);
    }

    [[nodiscard]] long steps() const {
        for (long count = 0;; ++count) {
            ::ptrace(PTRACE_SINGLESTEP, pid_, nullptr, nullptr);
            if (next_stop() == SIGUSR1)
                return count;
        }
    }

    pid_t pid_;
};

} // namespace

int main(int argc, char** argv) {
    if (argc != 2)
        throw std::runtime_error("usage: layer_overhead LAYER");
    Counter without(nullptr, false);
    Counter with(argv[1], false);
    Counter watching(argv[1], true);
    Row row{.name = "layer_overhead",
            .unit = "instructions",
            .at_most = 1.02,
            .note = "the argument is a bus-addressable buffer"};
    Row watched{.name = "layer_overhead_watching",
                .unit = "instructions",
                .at_most = 1.04,
                .note = "while a staged buffer exists"};
    for (int i = 0; i < samples; ++i) {
        row.ours.push_back(with.sample());
        row.baseline.push_back(without.sample());
        watched.ours.push_back(watching.sample());
    }
    watched.baseline = row.baseline;
    row.print();
    watched.print();
}
