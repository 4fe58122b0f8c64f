// SPDX-License-Identifier: MIT
// Access to the underlying OpenCL runtime, and small helpers for calling it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
// Export each cl* function that the layer defines, so that it also works with LD_PRELOAD.
#pragma GCC visibility push(default)
#include <CL/cl_amd_bus_addressable_memory.h>
#include <CL/cl_layer.h>
#pragma GCC visibility pop

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ocl {

/// The functions of the next layer, or of the loader. Always call OpenCL through this table,
/// because a call by name may reach this layer's own hook.
[[gnu::visibility("hidden")]] extern cl_icd_dispatch next;

inline constexpr std::size_t page_size = 4096;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/// Returns a singleton that is never destroyed, because the layer's threads and the runtime's
/// callbacks may still use it while the process exits.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

/// Drains this CPU's write-combining buffers, which the fences of <atomic> are not guaranteed to
/// do.
inline void store_fence() {
#if defined(__x86_64__)
    asm volatile("sfence" ::: "memory");
#else
    __sync_synchronize();
#endif
}

/// An error whose OpenCL code is known.
struct Failure : std::runtime_error {
    Failure(cl_int error, const std::string& why) : std::runtime_error(why), code(error) {}
    cl_int code;
};

/// Throws Failure unless `code` is CL_SUCCESS.
void check(cl_int code, const char* action);

struct Release {
    void operator()(cl_event event) const { next.clReleaseEvent(event); }
    void operator()(cl_mem mem) const { next.clReleaseMemObject(mem); }
    void operator()(cl_kernel kernel) const { next.clReleaseKernel(kernel); }
    void operator()(cl_program program) const { next.clReleaseProgram(program); }
    void operator()(cl_command_queue queue) const { next.clReleaseCommandQueue(queue); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;
using Event = Owned<cl_event>;
using Mem = Owned<cl_mem>;
using Kernel = Owned<cl_kernel>;

Event retain(cl_event event);
Mem retain(cl_mem mem);

/// Calls a clCreate* function, and throws if it fails. Omit the final error argument.
template <typename Function, typename... Args>
auto create(const char* action, Function function, Args... args) {
    cl_int error = CL_SUCCESS;
    const auto handle = function(args..., &error);
    check(error, action);
    return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

/// Calls a clEnqueue* function, and throws if it fails. Omit the final event argument.
template <typename Function, typename... Args>
Event enqueue(const char* action, Function function, Args... args) {
    cl_event event = nullptr;
    check(function(args..., &event), action);
    return Event(event);
}

/// Calls a clGet*Info function for a value of fixed size.
template <typename T, typename Function, typename Handle>
T query(Function function, Handle handle, cl_uint name) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle
    check(function(handle, name, sizeof(T), &value, nullptr), "query an object");
    return value;
}

/// Calls a clGet*Info function for an array or a string.
template <typename T, typename Function, typename Handle>
std::vector<T> query_all(Function function, Handle handle, cl_uint name) {
    std::size_t size = 0;
    check(function(handle, name, 0, nullptr, &size), "query an object");
    std::vector<T> values(size / sizeof(T)); // NOLINT(bugprone-sizeof-expression): as above
    if (size != 0)
        check(function(handle, name, size, values.data(), nullptr), "query an object");
    return values;
}

/// The last three arguments of a clGet*Info call that the layer answers itself. Calling the object
/// stores the result.
struct Answer {
    std::size_t room;
    void* to;
    std::size_t* size_to;

    cl_int operator()(const void* value, std::size_t size) const;
    template <typename T>
    cl_int operator()(const T& value) const {
        return (*this)(&value, sizeof(T)); // NOLINT(bugprone-sizeof-expression): as above
    }
};

struct WaitList {
    cl_uint count = 0;
    const cl_event* events = nullptr;
};

struct Queue {
    /// Throws CL_INVALID_COMMAND_QUEUE.
    explicit Queue(cl_command_queue queue);

    /// Enqueues a command that does nothing but wait for `list` and, in an in-order queue, for the
    /// earlier commands.
    [[nodiscard]] Event join(WaitList list) const;
    void flush() const;

    cl_command_queue handle;
    cl_context context = nullptr;
    cl_device_id device = nullptr;
    cl_command_queue_properties properties = 0;
};

/// Creates a queue for the layer's own work, which must not be blocked by the program's pending
/// waits.
Owned<cl_command_queue> private_queue(cl_context context, cl_device_id device);
/// Builds a program for `device`, or for all of the context's devices if that is null.
Owned<cl_program> build(cl_context context, const char* source, cl_device_id device = nullptr);
void wait_for(const Event& event);

std::vector<cl_device_id> devices_of(cl_context context);
std::string name_of(cl_device_id device);
/// Whether the context is AMD's runtime on a GPU.
bool is_rocm(cl_context context);

} // namespace ocl
