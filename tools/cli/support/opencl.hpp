// SPDX-License-Identifier: MIT
// Loads OpenCL at run time, so that the CLI also starts on a machine without it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace cli {

inline void* opencl_symbol(const char* name) {
    static void* const loader = ::dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
    void* symbol = loader != nullptr ? ::dlsym(loader, name) : nullptr;
    if (symbol == nullptr)
        throw std::runtime_error("there is no OpenCL loader: install ocl-icd-libopencl1");
    return symbol;
}

inline void opencl_check(cl_int status, const char* call) {
    if (status != CL_SUCCESS)
        throw std::runtime_error(std::string(call) + " failed with " + std::to_string(status));
}

/// Calls a clCreate* function, and throws if it fails. Omit the final status argument.
template <typename Object, typename Create, typename... Arguments>
std::shared_ptr<Object> opencl_create(const char* call, cl_int (*release)(Object*), Create create,
                                      Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Object* object = create(arguments..., &status);
    opencl_check(status, call);
    return {object, release};
}

/// Builds `source` for all of the context's devices.
std::shared_ptr<_cl_program> opencl_build(cl_context context, const char* source);

/// Returns the path of the OpenCL layer, which is installed in the same directory as libp2p. Throws
/// if it is not there.
std::string layer_path();

} // namespace cli

/// Looks up an OpenCL function. For example: OPENCL(clFinish)(queue)
#define OPENCL(function) reinterpret_cast<decltype(&(function))>(cli::opencl_symbol(#function))
