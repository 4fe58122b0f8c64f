// SPDX-License-Identifier: MIT
// Creates a mailbox, and tests that a running GPU kernel and the host can exchange values through
// it.
#include "command.hpp"
#include "log.hpp"

#include <p2p/internal/opencl_memory.hpp>
#include <p2p/mailbox.hpp>

#include <algorithm>

namespace ocl {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The host posts only after it has seen the kernel's signal, so the test passes only if values
/// travel in both directions while the kernel is running.
constexpr const char* exchange_source = R"(
kernel void gpup2p_exchange(global p2p_mailbox* box, ulong polls) {
    p2p_mailbox_signal(box, 1);
    if (p2p_mailbox_wait(box, 1, polls))
        p2p_mailbox_signal(box, 2);
}
)";

cl::HostBuffer place(const cl::Context& context, void* given) {
    if (!given)
        return cl::allocate_host(context, page_size);
    const std::span memory(static_cast<std::byte*>(given), page_size);
    return {cl::wrap(context, memory), memory};
}

bool exchanges(const cl::Context& context, const cl::HostBuffer& buffer) {
    const auto queue = context.queue(context.devices.front());
    const auto program = context.build(std::string(mailbox_source()) + exchange_source);
    const auto kernel = context.kernel(program.get(), "gpup2p_exchange");
    const p2p::Mailbox box(buffer.memory.data());
    // One poll takes between a nanosecond and a microsecond, depending on the device. So increase
    // the kernel's poll limit until it runs long enough for a busy host to answer. The first run is
    // not timed, because it may include compilation.
    constexpr cl_ulong first = 1U << 14U;
    for (cl_ulong polls = first; polls <= cl_ulong{1} << 34U; polls *= 4) {
        std::fill(buffer.memory.begin(), buffer.memory.end(), std::byte{0});
        context.set_arguments(kernel.get(), buffer.mem.get(), polls);
        const Clock::time_point start = Clock::now();
        const Event run =
            enqueue("enqueue a kernel", next.clEnqueueTask, queue.get(), kernel.get(), 0, nullptr);
        check(next.clFlush(queue.get()), "flush the queue");
        while (box.wait(1, 100us) != p2p::WaitStatus::reached &&
               cl::status_of(next, run.get()) > CL_COMPLETE) {
        }
        box.post(1);
        wait_for(run);
        if (box.reply() == 2)
            return true;
        if (polls != first && Clock::now() - start > 500ms)
            break;
    }
    return false;
}

} // namespace

cl_mem create_mailbox(cl_context context, cl_device_id device, void** page, cl_int* error) {
    return guard(context, "clCreateMailboxGPUP2P", CL_OUT_OF_RESOURCES, error, [&] {
        if (!context)
            throw Failure(CL_INVALID_CONTEXT, "the context is null");
        if (!page || reinterpret_cast<std::uintptr_t>(*page) % page_size != 0)
            throw Failure(CL_INVALID_HOST_PTR, "`page` must point to null, or to a page's address");
        if (std::ranges::count(context_of(context).devices, device) == 0)
            throw Failure(CL_INVALID_DEVICE, "the device is not in the context");

        const cl::Context of_device(next, context, device);
        cl::HostBuffer buffer = place(of_device, *page);
        if (!exchanges(of_device, buffer))
            throw Failure(CL_INVALID_OPERATION,
                          "a running kernel on " + name_of(device) + " does not see this memory: " +
                              (*page ? "let the layer allocate the page, or " : "") +
                              "use clEnqueueWaitSignalAMD between kernels");
        std::fill(buffer.memory.begin(), buffer.memory.end(), std::byte{0});
        *page = buffer.memory.data();
        return buffer.mem.release();
    });
}

const char* mailbox_source() {
    return
#include "mailbox_device.inc"
        ;
}

} // namespace ocl
