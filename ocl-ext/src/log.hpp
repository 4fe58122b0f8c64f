// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

namespace ocl {

using Notify = void(CL_CALLBACK*)(const char*, const void*, std::size_t, void*);

/// Call for every new context, as it may have the handle of an old one.
void remember_callback(cl_context context, Notify notify, void* data);

/// Tells stderr and the context's callback why something failed.
void report(cl_context context, const std::string& text);
/// Prints `text` unless it has been printed before.
void notice(const std::string& text);
/// Prints `text` if the log is verbose.
void trace(const std::string& text);

/// Reports the exception in flight, and gives its code: its own if it has one, or else `code`.
cl_int report_exception(cl_context context, const char* call, cl_int code) noexcept;

/// Runs `body`, and lets no exception reach the program. `body` may set `context` once it is known.
template <typename Body>
cl_int guard(const cl_context& context, const char* call, cl_int code, Body body) noexcept {
    try {
        body();
        return CL_SUCCESS;
    } catch (const std::exception&) {
        return report_exception(context, call, code);
    }
}

/// The same for a clEnqueue* call: `body` gets the queue, once that is known to be valid.
template <typename Body>
cl_int guard(cl_command_queue handle, const char* call, Body body) noexcept {
    cl_context context = nullptr;
    return guard(context, call, CL_OUT_OF_RESOURCES, [&] {
        const Queue queue(handle);
        context = queue.context;
        body(queue);
    });
}

} // namespace ocl
