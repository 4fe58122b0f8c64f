// SPDX-License-Identifier: MIT
// Access to the underlying OpenCL runtime, and small helpers for calling it.
#pragma once

#include <p2p/internal/lifetime.hpp>
#include <p2p/internal/memory.hpp>
#include <p2p/internal/opencl.hpp>

// Export each cl* function that the layer defines, so that it also works with LD_PRELOAD.
#pragma GCC visibility push(default)
#include <CL/cl_amd_bus_addressable_memory.h>
#include <CL/cl_layer.h>
#pragma GCC visibility pop

namespace ocl {

namespace cl = p2p::detail::cl;
using cl::check, cl::Failure, cl::query, cl::query_all, cl::WaitList;
using p2p::detail::device_fence, p2p::detail::immortal, p2p::detail::Immovable;
using p2p::detail::Locked, p2p::detail::page_size, p2p::detail::round_up;

/// The functions of the next layer, or of the loader. Always call OpenCL through this table,
/// because a call by name may reach this layer's own hook.
[[gnu::visibility("hidden")]] extern cl_icd_dispatch next;

struct Release {
    void operator()(cl_event event) const { next.clReleaseEvent(event); }
    void operator()(cl_mem mem) const { next.clReleaseMemObject(mem); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;
using Event = Owned<cl_event>;
using Mem = Owned<cl_mem>;

Event retain(cl_event event);
Mem retain(cl_mem mem);

/// Calls a clEnqueue* function, and throws if it fails. Omit the final event argument.
template <typename Function, typename... Args>
Event enqueue(const char* action, Function function, Args... args) {
    cl_event event = nullptr;
    check(function(args..., &event), action);
    return Event(event);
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

/// Unlike cl::status_of(), this never throws, so that a callback or a thread of the layer may call
/// it. An event that the runtime rejects counts as queued.
cl_int peek_status(cl_event event) noexcept;

void wait_for(const Event& event);
/// Waits for a command of ROCm through a callback, if direct dispatch has submitted it. There,
/// clWaitForEvents locks other threads out of the queue, and also waits for its later commands.
/// Returns the command's status.
cl_int await_dispatched(cl_context context, cl_event event);

inline cl::Context context_of(cl_context context) { return {next, context}; }
inline std::string name_of(cl_device_id device) {
    return cl::Device{next, device}.text(CL_DEVICE_NAME);
}

} // namespace ocl
