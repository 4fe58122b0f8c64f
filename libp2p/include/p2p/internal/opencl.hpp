// SPDX-License-Identifier: MIT
// Calls OpenCL through a table with Khronos's own types. That is the loader's table, or for the
// layer that of the next layer.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
// The layer exports each of these functions that it defines, so that it works with LD_PRELOAD.
#pragma GCC visibility push(default)
#include <CL/cl_icd.h>
#pragma GCC visibility pop

#include <p2p/address.hpp>
#include <p2p/error.hpp>

#include <functional>
#include <memory>
#include <span>
#include <vector>

// The members of the table that libp2p and the CLI use.
// clang-format off
#define P2P_OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
    X(clGetExtensionFunctionAddressForPlatform) \
    X(clCreateContext) X(clReleaseContext) X(clGetContextInfo) \
    X(clCreateCommandQueue) X(clRetainCommandQueue) X(clReleaseCommandQueue) \
    X(clGetCommandQueueInfo) X(clFlush) X(clFinish) \
    X(clCreateBuffer) X(clCreateSubBuffer) X(clReleaseMemObject) \
    X(clSetMemObjectDestructorCallback) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) \
    X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) \
    X(clEnqueueCopyBufferRect) \
    X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
    X(clCreateKernel) X(clSetKernelArg) X(clReleaseKernel) X(clEnqueueNDRangeKernel) \
    X(clEnqueueMarkerWithWaitList) X(clGetEventInfo) X(clSetEventCallback) X(clReleaseEvent)
// clang-format on

namespace p2p::detail::cl {

using Api = cl_icd_dispatch;

/// Returns a function of the OpenCL loader, or null.
P2P_API void* find_in_loader(const char* name);
/// Throws if there is no loader.
P2P_API const Api& loader();

/// An error whose OpenCL code is known.
struct P2P_API Failure : Error {
    Failure(cl_int error, const std::string& why);
    cl_int code;
};

/// Throws Failure unless `code` is CL_SUCCESS.
P2P_API void check(cl_int code, const char* action);

template <typename Handle>
struct Release {
    void operator()(Handle handle) const { function(handle); }
    cl_int (*function)(Handle) = nullptr;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

/// Calls a clCreate* function, and throws if it fails. Omit the final error argument.
template <typename Handle, typename Function, typename... Args>
Owned<Handle> create(const char* action, cl_int (*release)(Handle), Function function,
                     Args... args) {
    cl_int error = CL_SUCCESS;
    const Handle handle = function(args..., &error);
    check(error, action);
    return {handle, {release}};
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

inline cl_int status_of(const Api& api, cl_event event) {
    return query<cl_int>(api.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

/// Does the same for a callback, which must not throw. An event that cannot be asked is CL_QUEUED.
inline cl_int peek_status(const Api& api, cl_event event) noexcept {
    cl_int status = CL_QUEUED;
    api.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status;
}

struct WaitList {
    cl_uint count = 0;
    const cl_event* events = nullptr;
};

struct P2P_API Device {
    /// Returns the devices of this type, from every platform in turn.
    static std::vector<cl_device_id> list(const Api& api, cl_device_type type);

    [[nodiscard]] std::string text(cl_device_info name) const;
    [[nodiscard]] cl_platform_id platform() const;
    [[nodiscard]] bool is(cl_device_type type) const;
    /// Returns whether this is a GPU of AMD's runtime.
    [[nodiscard]] bool is_rocm() const;
    /// Returns whether an event's callback may be told CL_COMPLETE although the command has failed,
    /// as on NVIDIA's runtime. Only such a callback may ask for the event's status.
    [[nodiscard]] bool hides_failures() const;
    /// ROCm reports no PCI domain, and may report a partition in place of the function, so only the
    /// bus and the device number are compared. It is false for any other runtime.
    [[nodiscard]] bool is_at(const PciAddress& gpu) const;

    const Api& api;
    cl_device_id handle;
};

/// A context, and those of its devices that are used. It holds no reference to the context.
class P2P_API Context {
public:
    /// Uses the device `only`, or else all.
    Context(const Api& table, cl_context context, cl_device_id only = nullptr);
    /// Uses the queue's device, and that queue for any work of its own.
    Context(const Api& table, cl_command_queue queue);

    [[nodiscard]] Device first() const { return {api, devices.front()}; }

    /// Returns a queue for set-up work, which the program's pending waits do not block.
    [[nodiscard]] Owned<cl_command_queue> queue(cl_device_id device) const;
    [[nodiscard]] Owned<cl_mem> buffer(cl_mem_flags flags, std::size_t size,
                                       void* host = nullptr) const;
    /// Destroys `owner` once the buffer has been released, and no queued kernel uses it any more.
    void attach(cl_mem mem, std::shared_ptr<void> owner) const;
    /// Has the runtime call `function` with the event's final status. It must not use the runtime.
    void on_completion(cl_event event, std::function<void(cl_int)> function) const;
    /// Waits for the queue, and reads the start of the buffer.
    void read(cl_command_queue queue, cl_mem mem, void* to, std::size_t size) const;

    /// Builds the source, unless a program of the same text and devices is still in use.
    [[nodiscard]] std::shared_ptr<_cl_program> build(const std::string& source) const;
    [[nodiscard]] Owned<cl_kernel> kernel(cl_program program, const char* name) const;

    template <typename... Arguments>
    void set_arguments(cl_kernel kernel, Arguments... arguments) const {
        cl_uint index = 0;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): an argument may be a handle
        (check(api.clSetKernelArg(kernel, index++, sizeof arguments, &arguments),
               "set a kernel's argument"),
         ...);
    }

    /// The runtime chooses the size of a group if `group` is 0.
    void launch(cl_command_queue queue, cl_kernel kernel, std::size_t items, std::size_t group,
                WaitList after = {}, cl_event* event = nullptr) const;

    const Api& api;
    cl_context handle;
    std::vector<cl_device_id> devices;

private:
    cl_command_queue queue_ = nullptr;
};

} // namespace p2p::detail::cl
