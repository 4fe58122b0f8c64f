// SPDX-License-Identifier: MIT
#include "runtime/opencl/runtime.hpp"

#include "memory/vram.hpp"

namespace p2p::detail {

using cl::check;

namespace {

cl_mem mem_of(const GpuMemory& memory) { return static_cast<cl_mem>(memory.handle.get()); }

} // namespace

std::shared_ptr<Runtime> open_opencl(void* queue) {
    if (queue == nullptr)
        throw Error(Reason::bad_argument, "the OpenCL queue is null", "create one first");
    return std::make_shared<OpenClRuntime>(cl::loader(), static_cast<cl_command_queue>(queue));
}

OpenClRuntime::OpenClRuntime(const cl::Api& api, cl_command_queue queue)
    : own_({api, queue}), queue_(context().queue(nullptr)) {
    if (cl::query<cl_bitfield>(api.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        throw Error(Reason::bad_argument, "the OpenCL queue runs its commands out of order",
                    "use an in-order queue");
}

std::string OpenClRuntime::architecture() const {
    const std::string name = context().first().text(CL_DEVICE_NAME);
    return name.substr(0, name.find(':'));
}

GpuMemory OpenClRuntime::allocate_device(std::uint64_t size) { return {context().buffer(0, size)}; }

GpuMemory OpenClRuntime::allocate_host(std::uint64_t size) {
    cl::HostBuffer buffer = cl::allocate_host(context(), size);
    return {std::move(buffer.mem), buffer.memory};
}

Shared<Pin> OpenClRuntime::share(const Peer& peer, const ShareRequest& request) {
    const bool in_vram = request.memory == StreamMemory::vram;
    if (in_vram && own_.is_rocm && request.polled) { // OpenCL has no flag for uncached VRAM
        const GpuMemory sample = allocate_device(page_size);
        const auto* const beside = reinterpret_cast<void*>(address(sample));
        caches_.emplace(beside);
        return pin_polled_page(peer, allocate_uncached_page(hsa::owner_of(beside)));
    }
    cl::CardBuffer buffer(own_, peer, request.size, in_vram ? Placement::vram : Placement::host,
                          request.marker);
    std::shared_ptr<void> mem = buffer.whole();
    Pin pin = buffer.pin(context().devices.front());
    if (buffer.caches)
        caches_ = buffer.caches;
    GpuMemory view = holding({std::move(mem), {}, buffer.address}, pin);
    if (is_cpu())
        view.address = reinterpret_cast<std::uintptr_t>(pin.map().data());
    return {std::move(pin), std::move(view)};
}

std::uint64_t OpenClRuntime::address(const GpuMemory& memory) {
    return memory.address != 0 ? memory.address
                               : own_.address_of(mem_of(memory), context().devices.front());
}

void OpenClRuntime::upload(const GpuMemory& memory, std::span<const std::byte> bytes) {
    check(context().api.clEnqueueWriteBuffer(queue_.get(), mem_of(memory), CL_TRUE, 0, bytes.size(),
                                             bytes.data(), 0, nullptr, nullptr),
          "write a buffer");
}

void OpenClRuntime::load() {
    for (std::size_t i = 0; i < kernels_.size(); ++i)
        kernels_.at(i) = own_.kernel(kernel_names.at(i));
}

void OpenClRuntime::enqueue(cl_command_queue queue, const Launch& launch, cl::WaitList after,
                            cl_event* event) {
    cl_kernel kernel = kernels_.at(std::size_t(launch.kernel)).get();
    context().set_arguments(kernel, mem_of(launch.state), launch.first, launch.second);
    context().launch(queue, kernel, launch.groups, 1, after, event);
}

void OpenClRuntime::acquire() {
    if (!own_.is_rocm)
        return;
    own_.prepare_acquire();
    flush_bar();
    own_.acquire(queue_.get());
}

cl::Owned<cl_event> OpenClRuntime::enqueue_marker() const {
    cl_event event = nullptr;
    check(context().api.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event),
          "enqueue a marker");
    return {event, {context().api.clReleaseEvent}};
}

void OpenClRuntime::then(std::function<void()> function) {
    using Callback = std::function<void()>;
    auto once = std::make_unique<Callback>(std::move(function));
    const auto run = [](cl_event /*event*/, cl_int status, void* given) {
        const std::unique_ptr<Callback> callback(static_cast<Callback*>(given));
        if (status == CL_COMPLETE)
            (*callback)();
    };
    check(context().api.clSetEventCallback(enqueue_marker().get(), CL_COMPLETE, run, once.get()),
          "set an event callback");
    static_cast<void>(once.release());
}

std::function<bool()> OpenClRuntime::mark() {
    const std::shared_ptr<_cl_event> event = enqueue_marker();
    submit();
    return [event, info = context().api.clGetEventInfo] {
        const auto status = cl::query<cl_int>(info, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
        check(std::min(status, CL_SUCCESS), "complete a command");
        return status == CL_COMPLETE;
    };
}

void OpenClRuntime::submit() { check(context().api.clFlush(queue_.get()), "flush the queue"); }

void OpenClRuntime::finish() { check(context().api.clFinish(queue_.get()), "finish the queue"); }

} // namespace p2p::detail
