// SPDX-License-Identifier: MIT
#include "runtime/opencl.hpp"

#include "runtime/opencl_calls.hpp"

#include <map>
#include <mutex>

namespace p2p::detail {

namespace {

std::shared_ptr<void> retain_queue(void* queue) {
    if (queue == nullptr)
        throw Error(Reason::bad_argument, "the OpenCL queue is null", "create one first");
    cl::call("clRetainCommandQueue", queue);
    return cl::own(queue, "clReleaseCommandQueue");
}

std::shared_ptr<void> program_for(void* context, void* device) {
    // A program retains its context, so the handle cannot be reused while the program exists.
    static std::mutex mutex;
    static auto& programs = *new std::map<std::pair<void*, void*>, std::weak_ptr<void>>;
    const std::scoped_lock lock(mutex);
    std::erase_if(programs, [](const auto& entry) { return entry.second.expired(); });
    if (auto known = programs[{context, device}].lock())
        return known;

    const char* source = kernel_source();
    auto program = cl::own(cl::make("clCreateProgramWithSource", context, 1U, &source, nullptr),
                           "clReleaseProgram");
    if (call_symbol(cl::symbol("clBuildProgram"), 0, program.get(), 1U, &device, "", nullptr,
                    nullptr) != 0) {
        std::vector<char> log(1U << 16U);
        call_symbol(cl::symbol("clGetProgramBuildInfo"), 0, program.get(), device, cl::build_log,
                    log.size() - 1, log.data(), nullptr);
        throw Error(Reason::unsupported,
                    std::string("OpenCL cannot compile gpup2p's kernels: ") + log.data());
    }
    programs[{context, device}] = program;
    return program;
}

} // namespace

OpenClRuntime::OpenClRuntime(void* queue)
    : queue_(retain_queue(queue)),
      context_(cl::info<void*>("clGetCommandQueueInfo", queue, cl::queue_context)),
      device_(cl::info<void*>("clGetCommandQueueInfo", queue, cl::queue_device)) {
    if (cl::info<cl::Flags>("clGetCommandQueueInfo", queue, cl::queue_properties) &
        cl::out_of_order)
        throw Error(Reason::bad_argument, "the OpenCL queue runs its commands out of order",
                    "use an in-order queue");
    void* const platform = cl::info<void*>("clGetDeviceInfo", device_, cl::device_platform);
    is_cpu_ =
        (cl::info<cl::Flags>("clGetDeviceInfo", device_, cl::device_type) & cl::type_cpu) != 0;
    is_rocm_ = !is_cpu_ && cl::text("clGetPlatformInfo", platform, cl::platform_name) ==
                               "AMD Accelerated Parallel Processing";
    create_buffer_nv_ = call_symbol<void*>(cl::symbol("clGetExtensionFunctionAddressForPlatform"),
                                           nullptr, platform, "clCreateBufferNV");
}

std::shared_ptr<void> OpenClRuntime::kernel(const char* name) {
    if (!program_)
        program_ = program_for(context_, device_);
    return cl::own(cl::make("clCreateKernel", program_.get(), name), "clReleaseKernel");
}

void OpenClRuntime::load() {
    for (std::size_t i = 0; i < kernels_.size(); ++i)
        kernels_.at(i) = kernel(kernel_names.at(i));
}

void OpenClRuntime::enqueue(void* queue, const Launch& launch, void* after, void** event) {
    void* const function = kernels_.at(std::size_t(launch.kernel)).get();
    void* const state = launch.state.handle.get();
    cl::call("clSetKernelArg", function, 0U, sizeof state, &state);
    cl::call("clSetKernelArg", function, 1U, sizeof launch.first, &launch.first);
    cl::call("clSetKernelArg", function, 2U, sizeof launch.second, &launch.second);
    const std::size_t one = 1;
    const std::size_t groups = launch.groups;
    cl::call("clEnqueueNDRangeKernel", queue, function, 1U, nullptr, &groups, &one,
             after != nullptr ? 1U : 0U, after != nullptr ? &after : nullptr, event);
}

// ROCm's kernels use agent-scope fences, which leave stale lines in the L2 cache. With direct
// dispatch, a marker command sends a system-scope barrier. Otherwise a flush does, but only if a
// kernel has run since the previous one.
void OpenClRuntime::barrier_on(void* queue) const {
    if (!is_rocm_)
        return;
    cl::call("clEnqueueMarkerWithWaitList", queue, 0U, nullptr, nullptr);
    cl::call("clFlush", queue);
}

void OpenClRuntime::acquire() {
    if (!is_rocm_)
        return;
    if (!scratch_) {
        scratch_ = buffer(cl::read_write, page_size);
        load();
    }
    flush_bar();
    launch({Kernel::acquire, {scratch_}});
    barrier();
}

std::string OpenClRuntime::architecture() {
    const std::string name = cl::text("clGetDeviceInfo", device_, cl::device_name);
    return is_rocm_ ? name.substr(0, name.find(':')) : "";
}

void OpenClRuntime::flush_bar() const {
    if (caches_)
        caches_->flush();
}

void OpenClRuntime::then(std::function<void()> function) {
    using Callback = std::function<void()>;
    constexpr int complete = 0;
    void* event = nullptr;
    cl::call("clEnqueueMarkerWithWaitList", queue_.get(), 0U, nullptr, &event);
    const std::shared_ptr<void> owner = cl::own(event, "clReleaseEvent");
    auto once = std::make_unique<Callback>(std::move(function));
    const auto run = +[](void* /*event*/, int status, Callback* given) {
        const std::unique_ptr<Callback> callback(given);
        if (status == complete)
            (*callback)();
    };
    cl::call("clSetEventCallback", event, complete, run, once.get());
    static_cast<void>(once.release());
}

void OpenClRuntime::submit() { cl::call("clFlush", queue_.get()); }

void OpenClRuntime::finish() { cl::call("clFinish", queue_.get()); }

} // namespace p2p::detail
