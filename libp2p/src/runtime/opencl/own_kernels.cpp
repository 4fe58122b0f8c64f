// SPDX-License-Identifier: MIT
#include "runtime/runtime.hpp"

#include <p2p/internal/opencl_memory.hpp>

namespace p2p::detail::cl {

OwnKernels::OwnKernels(Context built_for)
    : context(std::move(built_for)), is_rocm(context.first().is_rocm()) {}

Owned<cl_kernel> OwnKernels::kernel(const char* name) {
    if (!program_)
        program_ = context.build(kernel_source());
    return context.kernel(program_.get(), name);
}

std::uint64_t OwnKernels::address_of(cl_mem mem, cl_device_id device) {
    std::uint64_t address = 0;
    const auto queue = context.queue(device);
    const auto report = kernel("gpup2p_address");
    const auto result = context.buffer(CL_MEM_ALLOC_HOST_PTR, sizeof address);
    context.set_arguments(report.get(), mem, result.get());
    context.launch(queue.get(), report.get(), 1, 1);
    context.read(queue.get(), result.get(), &address, sizeof address);
    return address;
}

// ROCm's kernels use agent-scope fences, which leave stale lines in the L2 cache. With direct
// dispatch, a marker command sends a system-scope barrier. Otherwise a flush does, but only if a
// kernel has run since the previous one.
void OwnKernels::barrier(cl_command_queue queue) const {
    if (!is_rocm)
        return;
    check(context.api.clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr), "enqueue a marker");
    check(context.api.clFlush(queue), "flush the queue");
}

void OwnKernels::prepare_acquire() {
    if (is_rocm && !acquire_)
        acquire_ = kernel("gpup2p_acquire");
}

void OwnKernels::acquire(cl_command_queue queue, WaitList after, cl_event* event) const {
    context.launch(queue, acquire_.get(), 1, 1, after, event);
    barrier(queue);
}

} // namespace p2p::detail::cl
