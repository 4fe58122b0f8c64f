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
    /// Returns the names of the device and of its platform.
    [[nodiscard]] std::string describe() const;
    [[nodiscard]] bool is_on_gpu() const;

    /// Queues the kernel for `frame`.
    void start(cl_mem frame);
    /// Returns whether a kernel has been queued, and the last one has ended.
    [[nodiscard]] bool has_finished() const;
    /// Waits for the kernel, and reads back the first `size` bytes of `frame` and of its edges.
    Result read(cl_mem frame, std::size_t size);

private:
    template <typename Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

    cl_platform_id platform_ = nullptr;
    cl_device_id device_ = nullptr;
    Owned<cl_context> context_{nullptr, clReleaseContext};
    Owned<cl_command_queue> queue_{nullptr, clReleaseCommandQueue};
    Owned<cl_kernel> kernel_{nullptr, clReleaseKernel};
    Owned<cl_mem> edges_{nullptr, clReleaseMemObject};
    Owned<cl_event> last_kernel_{nullptr, clReleaseEvent};
};

} // namespace demo
