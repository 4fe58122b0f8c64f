// SPDX-License-Identifier: MIT
#pragma once

#include "support/opencl.hpp"

#include <p2p/marker.hpp>

#include <functional>

namespace cli::bench {

/// Runs `action` once to warm up and then several more times, and returns the median duration.
double median_seconds(const std::function<void()>& action);

struct WaitCost {
    double median_us = 0;
    double p99_us = 0;
    double cpu_percent = 0;
};

/// Measures the time from a CPU thread's write of the marker until the wait returns, at 1,000
/// writes per second.
WaitCost measure_wait(const p2p::Marker& marker, p2p::WaitPolicy policy);

/// In GB/s.
struct Bandwidth {
    double write = 0;
    double read = 0;
};

Bandwidth measure_cpu(std::span<std::byte> mapping);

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
