// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/marker.hpp>

#include <functional>

namespace cli::bench {

/// The median seconds of `action`, over a few runs after one that warms it up.
double median_seconds(const std::function<void()>& action);

struct WaitCost {
    double median_us = 0;
    double p99_us = 0;
    double cpu_percent = 0;
};

/// From a CPU thread's write of the marker to the wait's return, at 1,000 writes a second.
WaitCost measure_wait(const p2p::Marker& marker, p2p::WaitPolicy policy);

/// In GB/s.
struct Bandwidth {
    double write = 0;
    double read = 0;
};

Bandwidth measure_cpu(std::span<std::byte> mapping);

} // namespace cli::bench
