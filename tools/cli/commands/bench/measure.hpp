// SPDX-License-Identifier: MIT
#pragma once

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

} // namespace cli::bench
