// SPDX-License-Identifier: MIT
// The GPU's side of the demo: plain OpenCL, with cl_amd_bus_addressable_memory.
#pragma once

#include "video.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_amd_bus_addressable_memory.h>

#include <array>
#include <memory>

namespace demo {

class Pipeline {
public:
    static constexpr std::uint32_t slots = 4;

    struct Result {
        Pixels frame; ///< as read back from VRAM
        Pixels edges;
    };

    Pipeline();

    [[nodiscard]] const cl_bus_address_amd& addresses(std::uint32_t slot) const {
        return addresses_.at(slot);
    }
    [[nodiscard]] std::string device_name() const;

    /// Queues a wait for frame number `frame` on slot 0's marker, and then the OpenCL kernel.
    void expect(std::uint64_t frame, std::size_t size);
    [[nodiscard]] bool waiting(std::uint32_t slot) const;
    /// Waits for the slot's result, which is valid until the slot's next expect().
    const Result& finish(std::uint32_t slot);

private:
    template <typename Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

    struct Slot {
        Owned<cl_mem> buffer{nullptr, clReleaseMemObject};
        Owned<cl_event> signal{nullptr, clReleaseEvent};
        Owned<cl_event> done{nullptr, clReleaseEvent};
        Result result;
    };

    cl_device_id device_ = nullptr;
    clEnqueueWaitSignalAMD_fn wait_signal_ = nullptr;
    Owned<cl_context> context_{nullptr, clReleaseContext};
    Owned<cl_command_queue> queue_{nullptr, clReleaseCommandQueue};
    Owned<cl_kernel> kernel_{nullptr, clReleaseKernel};
    Owned<cl_mem> edges_{nullptr, clReleaseMemObject};
    std::array<Slot, slots> slots_;
    std::array<cl_bus_address_amd, slots> addresses_{};
};

} // namespace demo
