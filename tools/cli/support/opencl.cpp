// SPDX-License-Identifier: MIT
#include "opencl.hpp"

#include "text.hpp"

#include <dlfcn.h>

namespace cli {

cl::Owned<cl_context> create_context(const std::vector<cl_device_id>& devices) {
    return cl::create("create a context", cl::loader().clReleaseContext,
                      cl::loader().clCreateContext, nullptr, cl_uint(devices.size()),
                      devices.data(), nullptr, nullptr);
}

std::string layer_path() {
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

std::string list_with(const char* variable, const std::string& item) {
    const std::string list = setting(variable);
    return contains(":" + list + ":", ":" + item + ":") ? list
                                                        : list + (list.empty() ? "" : ":") + item;
}

} // namespace cli
