// SPDX-License-Identifier: MIT
#include "opencl.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace cli {

cl::Owned<cl_context> create_context(const std::vector<cl_device_id>& devices) {
    return cl::create("create a context", cl::loader().clReleaseContext,
                      cl::loader().clCreateContext, nullptr, cl_uint(devices.size()),
                      devices.data(), nullptr, nullptr);
}

std::string layer_path() {
    namespace fs = std::filesystem;
    Dl_info library = {};
    ::dladdr(reinterpret_cast<void*>(&p2p::format_size), &library);
    std::error_code error;
    const fs::path layer =
        fs::canonical(library.dli_fname, error).parent_path() / "libgpup2p_ocl.so";
    if (!fs::exists(layer, error))
        throw std::runtime_error(
            "libgpup2p_ocl.so is not in the same directory as libp2p: install the OpenCL layer");
    return layer;
}

} // namespace cli
