// SPDX-License-Identifier: MIT
#include "memory/vram.hpp"
#include "runtime/runtime.hpp"

#include <p2p/internal/opencl_memory.hpp>

#include <algorithm>

namespace p2p::detail::cl {

namespace {

/// The buffer is handed out before it is pinned, so its size must be right at the first attempt.
std::uint64_t size_on_rocm(const Context& context, const Peer& peer, std::uint64_t size) {
    std::uint64_t limit = UINT64_MAX;
    for (cl_device_id device : context.devices)
        limit = std::min(limit, query<cl_ulong>(context.api.clGetDeviceInfo, device,
                                                CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    const std::uint64_t blocks = std::max(size, std::min(round_up(size, rocm_block_size), limit));
    return joins_blocks(peer) ? blocks : one_block_size(blocks, limit);
}

} // namespace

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

CardBuffer::CardBuffer(OwnKernels& kernels, const Peer& peer, std::uint64_t size,
                       Placement placement, bool is_marker)
    : kernels_(kernels), peer_(peer), size_(round_up(size, page_size)), is_marker_(is_marker) {
    const Context& context = kernels.context;
    const PinRequest request = {.size = size_, .marker = is_marker};
    if (placement == Placement::vram && kernels.is_rocm) {
        allocate_on_rocm();
        return;
    }
    if (is_software(peer) && must_allocate_itself(context)) {
        HostBuffer buffer = allocate_host(context, size_);
        allocation_ = std::move(buffer.mem);
        pin_ = Access::pin(Access::link(peer).borrow(buffer.memory, is_marker));
    } else if (placement == Placement::vram) {
        pin_ = pin_vram(peer, Gpu::nearest(peer), request);
    } else {
        pin_ = Access::pin(Access::link(peer).allocate_host(Caching::cached, request));
    }
    host_ = pin_->map();
}

// When VRAM is full, ROCm either fails or substitutes system RAM. If the context has several
// devices, it does so only at the buffer's first use.
void CardBuffer::allocate_on_rocm() {
    const Context& context = kernels_.context;
    const std::uint64_t size = is_marker_ ? size_ : size_on_rocm(context, peer_, size_);
    with_room_on(context.devices.front(), [&] {
        allocation_.reset();
        allocation_ = context.buffer(0, size);
        if (context.devices.size() == 1)
            locate(context.devices.front());
    });
}

void CardBuffer::locate(cl_device_id device) {
    address = kernels_.address_of(allocation_.get(), device);
    caches.emplace(reinterpret_cast<void*>(address));
}

void CardBuffer::with_room_on(cl_device_id device, const std::function<void()>& allocate) const {
    const auto made_room = [&](unsigned attempt) {
        return std::ranges::any_of(Gpu::list(), [&](const Gpu& gpu) {
            return Device{kernels_.context.api, device}.is_at(gpu.address) &&
                   reclaim(Access::link(peer_), gpu.address, attempt);
        });
    };
    for (unsigned attempt = 0;; ++attempt) {
        try {
            return allocate();
        } catch (const Failure& failure) {
            if ((failure.code != CL_MEM_OBJECT_ALLOCATION_FAILURE &&
                 failure.code != CL_OUT_OF_RESOURCES) ||
                !made_room(attempt))
                throw;
        } catch (const Error& error) {
            if (error.reason() != Reason::system_ram || !made_room(attempt))
                throw;
        }
    }
}

std::shared_ptr<_cl_mem> CardBuffer::whole() const {
    return allocation_ ? allocation_ : std::shared_ptr<_cl_mem>(view(0, size_));
}

Owned<cl_mem> CardBuffer::view(cl_mem_flags access, std::size_t size) const {
    const Context& context = kernels_.context;
    if (allocation_) {
        const cl_buffer_region region = {0, size};
        return create("create a sub-buffer", context.api.clReleaseMemObject,
                      context.api.clCreateSubBuffer, allocation_.get(), access,
                      cl_uint{CL_BUFFER_CREATE_TYPE_REGION}, &region);
    }
    Owned<cl_mem> mem = wrap(context, host_.first(size), access);
    if (!kernels_.is_rocm && !is_in_place(context, mem.get(), host_))
        throw Error(Reason::unsupported,
                    context.first().text(CL_DEVICE_NAME) +
                        " works on a copy of memory that it did not allocate",
                    "use ROCm or PoCL");
    return mem;
}

Pin CardBuffer::pin(cl_device_id device) {
    if (has_owning_device()) {
        if (kernels_.context.devices.size() != 1)
            with_room_on(device, [&] { locate(device); });
        pin_ = pin_rocm(peer_, reinterpret_cast<void*>(address),
                        {.size = size_, .marker = is_marker_});
    }
    Access::object(pin_.value()).backing = allocation_;
    return *std::exchange(pin_, std::nullopt);
}

Marker CardBuffer::marker(cl_device_id device) { return Access::marker(pin(device), 0); }

} // namespace p2p::detail::cl
