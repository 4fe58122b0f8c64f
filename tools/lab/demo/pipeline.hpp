// SPDX-License-Identifier: MIT
// The GPU's side of the demo: plain OpenCL.
#pragma once

#include "video.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>

namespace demo {

class Pipeline {
public:
    struct Result {
        Pixels frame; ///< as read back from VRAM
        Pixels edges;
    };

    Pipeline();

    [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }
    [[nodiscard]] std::string device_name() const;

    /// Runs the kernel on `frame`, and reads back the first `size` bytes of it and of its edges.
    Result process(cl_mem frame, std::size_t size);

private:
    template <typename Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

    cl_device_id device_ = nullptr;
    Owned<cl_context> context_{nullptr, clReleaseContext};
    Owned<cl_command_queue> queue_{nullptr, clReleaseCommandQueue};
    Owned<cl_kernel> kernel_{nullptr, clReleaseKernel};
    Owned<cl_mem> edges_{nullptr, clReleaseMemObject};
};

} // namespace demo
