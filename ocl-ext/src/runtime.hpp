// SPDX-License-Identifier: MIT
// The OpenCL runtime below us, and small helpers for calling it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
// Each cl* function that we define is exported, which is all that LD_PRELOAD needs.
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

/// The next layer, or the loader. Never call a cl* function by name: that may be our own.
[[gnu::visibility("hidden")]] extern cl_icd_dispatch next;

inline constexpr std::size_t page_size = 4096;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/// State that our threads and the runtime's callbacks may still use while the process exits.
template <typename T>
T& immortal() {
    static T& object = *new T;
    return object;
}

/// Drains this CPU's write-combining buffers, which the fences of <atomic> need not do.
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

/// Calls a clCreate* function, whose last argument is left out here.
template <typename Function, typename... Args>
auto create(const char* action, Function function, Args... args) {
    cl_int error = CL_SUCCESS;
    const auto handle = function(args..., &error);
    check(error, action);
    return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

/// Calls a clEnqueue* function, whose last argument is left out here.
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

/// The same for an array or a string.
template <typename T, typename Function, typename Handle>
std::vector<T> query_all(Function function, Handle handle, cl_uint name) {
    std::size_t size = 0;
    check(function(handle, name, 0, nullptr, &size), "query an object");
    std::vector<T> values(size / sizeof(T)); // NOLINT(bugprone-sizeof-expression): as above
    if (size != 0)
        check(function(handle, name, size, values.data(), nullptr), "query an object");
    return values;
}

/// The last three arguments of a clGet*Info call that we answer.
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

    /// Enqueues a command that only waits: for `list`, and for what the queue's order puts first.
    [[nodiscard]] Event join(WaitList list) const;
    void flush() const;

    cl_command_queue handle;
    cl_context context = nullptr;
    cl_device_id device = nullptr;
    cl_command_queue_properties properties = 0;
};

/// A queue of our own, for work that must not stand behind the program's pending waits.
Owned<cl_command_queue> private_queue(cl_context context, cl_device_id device);
/// For `device`, or else for all of the context's.
Owned<cl_program> build(cl_context context, const char* source, cl_device_id device = nullptr);
void wait_for(const Event& event);

std::vector<cl_device_id> devices_of(cl_context context);
std::string name_of(cl_device_id device);
/// Whether the context is AMD's runtime on a GPU.
bool is_rocm(cl_context context);

} // namespace ocl
