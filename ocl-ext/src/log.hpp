// SPDX-License-Identifier: MIT
// Reports errors to stderr and to the context's callback, and converts exceptions to OpenCL codes.
#pragma once

#include "runtime.hpp"

namespace ocl {

using Notify = void(CL_CALLBACK*)(const char*, const void*, std::size_t, void*);

/// Call this for every new context, because it may reuse the handle of a destroyed one.
void remember_callback(cl_context context, Notify notify, void* data);

/// Reports an error to stderr and to the context's callback.
void report(cl_context context, const std::string& text);
/// Prints `text` unless it has been printed before.
void notice(const std::string& text);
/// Prints `text` if the log is verbose.
void trace(const std::string& text);

/// Reports the current exception. Returns its OpenCL error code if it has one, and otherwise
/// `code`.
cl_int report_exception(cl_context context, const char* call, cl_int code) noexcept;

/// Runs `body`, and converts any exception to an error code. `context` is a reference, so that
/// `body` can set it once it is known.
template <typename Body>
cl_int guard(const cl_context& context, const char* call, cl_int code, Body body) noexcept {
    try {
        body();
        return CL_SUCCESS;
    } catch (const std::exception&) {
        return report_exception(context, call, code);
    }
}

/// A guard() for clEnqueue* calls. It validates the queue and passes it to `body`.
template <typename Body>
cl_int guard(cl_command_queue handle, const char* call, Body body) noexcept {
    cl_context context = nullptr;
    return guard(context, call, CL_OUT_OF_RESOURCES, [&] {
        const Queue queue(handle);
        context = queue.context;
        body(queue);
    });
}

/// A guard() for the calls that return what `body` does, or null, and store their code in `error`.
template <typename Body>
auto guard(cl_context context, const char* call, cl_int code, cl_int* error, Body body) noexcept {
    decltype(body()) result = nullptr;
    code = guard(context, call, code, [&] { result = body(); });
    if (error)
        *error = code;
    return result;
}

} // namespace ocl
