// SPDX-License-Identifier: MIT
#pragma once

#include "measure.hpp"
#include "support/opencl.hpp"

namespace cli::bench {

/// An OpenCL context for all devices of a platform, with GPU kernels that write and read a buffer.
class Kernels {
public:
    /// Prefers a platform with a GPU. Throws if there is no OpenCL device.
    Kernels();

    [[nodiscard]] const std::vector<std::string>& device_names() const { return names_; }

    /// Throws if the device works on a copy of the pin, as that would measure other memory.
    [[nodiscard]] Bandwidth measure(std::size_t index, const p2p::Pin& pin) const;

private:
    cl::Owned<cl_context> handle_;
    cl::Context context_;
    std::shared_ptr<_cl_program> program_;
    std::vector<std::string> names_;
};

} // namespace cli::bench
