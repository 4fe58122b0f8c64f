// SPDX-License-Identifier: MIT
// How each kind of OpenCL runtime gets memory that the card can reach too.
#include "loader/hsa.hpp"
#include "memory/rocm/allocate.hpp"
#include "runtime/opencl.hpp"
#include "runtime/opencl_calls.hpp"

#include <p2p/internal/fence.hpp>

#include <bit>
#include <cstdlib>

namespace p2p::detail {

std::shared_ptr<void> OpenClRuntime::buffer(std::uint64_t flags, std::uint64_t size,
                                            void* host) const {
    return cl::own(cl::make("clCreateBuffer", context_, flags, size, host), "clReleaseMemObject");
}

std::uint64_t OpenClRuntime::address(const GpuMemory& memory) {
    if (memory.address != 0)
        return memory.address;
    std::uint64_t found = 0;
    const auto report = kernel("gpup2p_address");
    const auto result = buffer(cl::allocate_host_pointer, sizeof found);
    unsigned index = 0;
    for (void* const argument : {memory.handle.get(), result.get()})
        cl::call("clSetKernelArg", report.get(), index++, sizeof argument, &argument);
    const std::size_t one = 1;
    cl::call("clEnqueueNDRangeKernel", queue_.get(), report.get(), 1U, nullptr, &one, &one, 0U,
             nullptr, nullptr);
    cl::call("clEnqueueReadBuffer", queue_.get(), result.get(), 1U, std::size_t{0}, sizeof found,
             &found, 0U, nullptr, nullptr);
    return found;
}

void OpenClRuntime::upload(const GpuMemory& memory, std::span<const std::byte> bytes) {
    cl::call("clEnqueueWriteBuffer", queue_.get(), memory.handle.get(), 1U, std::size_t{0},
             bytes.size(), bytes.data(), 0U, nullptr, nullptr);
}

GpuMemory OpenClRuntime::allocate_device(std::uint64_t size) {
    return {buffer(cl::read_write, size)};
}

GpuMemory OpenClRuntime::wrap(std::span<std::byte> memory) {
    // Touch the first page, because amdgpu-dkms looks it up without faulting it in.
    static_cast<void>(*static_cast<volatile std::byte*>(memory.data()));
    // Without this flag ROCm registers the pages as coarse-grained, and the GPU's L2 keeps them.
    const cl::Flags coherent = is_rocm_ ? cl::svm_atomics : 0;
    GpuMemory wrapped = {buffer(cl::use_host_pointer | coherent, memory.size(), memory.data()),
                         memory, is_cpu_ ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0};
    if (is_rocm_)
        return wrapped;

    // A runtime that keeps a copy makes it no later than the first use, and so misses a new value.
    const auto copy = buffer(cl::read_write, 1);
    const std::size_t zero = 0;
    const std::size_t one = 1;
    const std::byte original = memory.front();
    for (const std::byte value : {~original, original}) {
        memory.front() = value;
        device_fence();
        std::byte seen = ~value;
        cl::call("clEnqueueCopyBuffer", queue_.get(), wrapped.handle.get(), copy.get(), zero, zero,
                 one, 0U, nullptr, nullptr);
        cl::call("clEnqueueReadBuffer", queue_.get(), copy.get(), 1U, zero, one, &seen, 0U, nullptr,
                 nullptr);
        if (seen != value)
            throw Error(Reason::unsupported,
                        cl::text("clGetDeviceInfo", device_, cl::device_name) +
                            " works on a copy of memory that it did not allocate",
                        "use ROCm or PoCL");
    }
    return wrapped;
}

GpuMemory OpenClRuntime::allocate_host(std::uint64_t size) {
    size = round_up(size, page_size);
    if (create_buffer_nv_ != nullptr) {
        int error = 0;
        void* const made = call_symbol<void*>(create_buffer_nv_, nullptr, context_, cl::read_write,
                                              cl::location_host_nv, size, nullptr, &error);
        cl::check(error, "clCreateBufferNV");
        const std::shared_ptr<void> mem = cl::own(made, "clReleaseMemObject");
        // This kind of buffer is mapped in place, so the address stays valid after the unmap.
        void* const host = cl::make("clEnqueueMapBuffer", queue_.get(), made, 1U, cl::map_write,
                                    std::size_t{0}, size, 0U, nullptr, nullptr);
        cl::call("clEnqueueUnmapMemObject", queue_.get(), made, host, 0U, nullptr, nullptr);
        finish();
        return {mem, {static_cast<std::byte*>(host), size}};
    }
    const std::shared_ptr<void> host(std::aligned_alloc(page_size, size), std::free);
    if (!host)
        throw Error(Reason::no_memory, "cannot allocate " + format_size(size));
    *static_cast<std::byte*>(host.get()) = std::byte{0};
    GpuMemory memory = wrap({static_cast<std::byte*>(host.get()), size});
    attach(memory, host);
    return memory;
}

void OpenClRuntime::attach(const GpuMemory& buffer, std::shared_ptr<void> owner) {
    auto kept = std::make_unique<std::shared_ptr<void>>(std::move(owner));
    const auto on_release = +[](void* /*mem*/, std::shared_ptr<void>* given) { delete given; };
    cl::call("clSetMemObjectDestructorCallback", buffer.handle.get(), on_release, kept.get());
    static_cast<void>(kept.release());
}

GpuMemory OpenClRuntime::share(const Pin& pin) { return holding(wrap(pin.map()), pin); }

GpuMemory OpenClRuntime::allocate_on_rocm(std::uint64_t size) {
    GpuMemory memory = allocate_device(size);
    memory.address = address(memory);
    if (!caches_)
        caches_.emplace(reinterpret_cast<void*>(memory.address));
    return memory;
}

Shared<Pin> OpenClRuntime::pin_slot(const Peer& peer, std::uint64_t size) {
    if (!is_rocm_) {
        Pin pin = Pin::vram(peer, Gpu::nearest(peer), size);
        GpuMemory view = share(pin);
        return {std::move(pin), std::move(view)};
    }
    const auto pin_within = [&](std::uint64_t allocation) -> Shared<Pin> {
        const GpuMemory memory = allocate_on_rocm(allocation);
        Pin pin = rocm::pin(peer, reinterpret_cast<void*>(memory.address), size);
        Access::object(pin).backing = memory.handle;
        return {std::move(pin), memory};
    };
    // ROCr packs smaller buffers together. It usually makes a power-of-two size one block.
    const std::uint64_t whole_blocks = round_up(size, 2_MiB);
    try {
        return pin_within(whole_blocks);
    } catch (const Error& error) {
        if (error.reason() != Reason::scattered || std::has_single_bit(whole_blocks))
            throw;
        return pin_within(std::bit_ceil(whole_blocks));
    }
}

Shared<Marker> OpenClRuntime::pin_marker(const Peer& peer, std::uint64_t start, bool polled) {
    if (!is_rocm_) {
        Marker marker = Marker::vram(peer, Gpu::nearest(peer), start);
        GpuMemory view = share(marker.pin());
        return {std::move(marker), std::move(view)};
    }
    GpuMemory memory = allocate_on_rocm(page_size);
    if (polled) { // OpenCL has no flag for uncached VRAM
        const std::shared_ptr<void> page =
            allocate_uncached_page(hsa::owner_of(reinterpret_cast<void*>(memory.address)));
        memory = {page, {}, reinterpret_cast<std::uintptr_t>(page.get())};
    }
    Marker marker = rocm::marker(peer, reinterpret_cast<void*>(memory.address), start);
    Access::object(marker.pin()).backing = memory.handle;
    return {std::move(marker), memory};
}

} // namespace p2p::detail
