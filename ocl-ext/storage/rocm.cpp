// SPDX-License-Identifier: MIT
// Storage for ROCm. Its OpenCL has no function that returns a buffer's GPU address, so the layer
// runs a small GPU kernel that reports it.
#include "amd_gpus.hpp"
#include "host_memory.hpp"
#include "storage/storage.hpp"

#include <p2p/rocm.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

namespace ocl {

namespace {

constexpr const char* source = R"(
kernel void gpup2p_address(global char* buffer, global ulong* to) { *to = (ulong)buffer; }
kernel void gpup2p_acquire(global char* buffer) {}
)";

/// ROCr packs smaller buffers together into blocks of this size.
constexpr std::size_t block_size = std::size_t{2} << 20U;

struct Programs {
    std::mutex mutex;
    /// A program retains its context, so a context handle cannot be reused while its program
    /// exists.
    std::map<cl_context, std::weak_ptr<_cl_program>> by_context;
};

std::shared_ptr<_cl_program> program_for(cl_context context) {
    auto& all = immortal<Programs>();
    const std::scoped_lock lock(all.mutex);
    auto program = all.by_context[context].lock();
    if (!program)
        all.by_context[context] = program = build(context, source);
    return program;
}

Mem plain_buffer(cl_context context, std::size_t size, cl_mem_flags flags = 0) {
    return create("allocate VRAM", next.clCreateBuffer, context, flags, size, nullptr);
}

Event launch(cl_command_queue queue, const Kernel& kernel, WaitList list) {
    const std::size_t one = 1;
    return enqueue("enqueue a kernel", next.clEnqueueNDRangeKernel, queue, kernel.get(), 1, nullptr,
                   &one, &one, list.count, list.events);
}

class RocmStorage final : public Storage {
public:
    RocmStorage(cl_context context, Mem whole, std::size_t size)
        : context_(context), size_(size), program_(program_for(context)), whole_(std::move(whole)),
          marker_(plain_buffer(context, page_size)),
          acquire_(kernel("gpup2p_acquire", {marker_.get()})) {}

    [[nodiscard]] bool has_owning_device() const override { return true; }

    Pinned pin(const p2p::Peer& peer, cl_device_id owning_device) override {
        const auto queue = private_queue(context_, owning_device);
        void* address = address_of(queue.get(), whole_);
        caches_.emplace(address);
        p2p::Pin surface = p2p::rocm::pin(peer, address, size_);
        p2p::Marker marker = p2p::rocm::marker(peer, address_of(queue.get(), marker_));
        return {std::move(surface), std::move(marker)};
    }

    void flush() const override { caches_->flush(); }

    /// GPU kernels use agent-scope fences, which leave stale lines in the L2 cache. Flushing the
    /// queue sends a barrier with system-scope fences, but only if a kernel has run since the
    /// previous flush. So this launches an empty kernel first.
    [[nodiscard]] Event acquire(const Queue& queue, WaitList list) const override {
        Event event = launch(queue.handle, acquire_, list);
        queue.flush();
        return event;
    }

private:
    [[nodiscard]] Kernel kernel(const char* name, std::initializer_list<cl_mem> arguments) const {
        Kernel made = create("create a kernel", next.clCreateKernel, program_.get(), name);
        cl_uint index = 0;
        for (const cl_mem& mem : arguments)
            check(next.clSetKernelArg(made.get(), index++, sizeof(cl_mem), &mem),
                  "set a kernel's argument");
        return made;
    }

    /// In a context with several GPUs, this first use also allocates the buffer on the queue's GPU.
    void* address_of(cl_command_queue queue, const Mem& mem) const {
        cl_ulong address = 0;
        const Mem result = plain_buffer(context_, sizeof address, CL_MEM_ALLOC_HOST_PTR);
        launch(queue, kernel("gpup2p_address", {mem.get(), result.get()}), {});
        check(next.clEnqueueReadBuffer(queue, result.get(), CL_TRUE, 0, sizeof address, &address, 0,
                                       nullptr, nullptr),
              "read a buffer's address");
        return reinterpret_cast<void*>(address);
    }

    cl_context context_;
    std::size_t size_;
    std::shared_ptr<_cl_program> program_;
    Mem whole_;
    Mem marker_; ///< a separate buffer, so that it does not increase the surface's allocation size
    Kernel acquire_;
    std::optional<p2p::rocm::Caches> caches_;
};

/// The ttm backend can move a buffer to make it contiguous. The other backends depend on the VRAM
/// allocator, which usually returns one block for a power-of-two size, and several for other sizes.
std::size_t allocation_size(const Request& request) {
    if (std::ranges::count(request.peer.info().routes, p2p::Route::ttm) != 0 && !amdgpu_is_dkms())
        return round_up(request.size, block_size);
    const std::size_t power = std::bit_ceil(std::max(request.size, block_size));
    for (cl_device_id device : devices_of(request.context)) {
        if (power > query<cl_ulong>(next.clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))
            return round_up(request.size, page_size);
    }
    return power;
}

} // namespace

Allocation allocate_rocm(const Request& request) {
    Mem whole = plain_buffer(request.context, allocation_size(request));
    Mem mem = front_of(whole, request.access, request.size);
    auto storage = std::make_unique<RocmStorage>(request.context, std::move(whole),
                                                 round_up(request.size, page_size));
    return {std::move(mem), std::move(storage)};
}

} // namespace ocl
