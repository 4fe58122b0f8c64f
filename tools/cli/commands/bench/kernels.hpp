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
    [[nodiscard]] Bandwidth measure(std::size_t device, const p2p::Pin& pin) const;

private:
    template <typename Handle>
    using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

    std::vector<cl_device_id> devices_;
    std::vector<std::string> names_;
    Owned<cl_context> context_;
    Owned<cl_program> program_;
};

} // namespace cli::bench
