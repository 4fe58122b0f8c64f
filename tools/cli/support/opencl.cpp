// SPDX-License-Identifier: MIT
#include "opencl.hpp"

#include <p2p/address.hpp>

#include <filesystem>

namespace cli {

std::shared_ptr<_cl_program> opencl_build(cl_context context, const char* source) {
    auto program = opencl_create("clCreateProgramWithSource", OPENCL(clReleaseProgram),
                                 OPENCL(clCreateProgramWithSource), context, 1U, &source, nullptr);
    opencl_check(OPENCL(clBuildProgram)(program.get(), 0, nullptr, "", nullptr, nullptr),
                 "clBuildProgram");
    return program;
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
