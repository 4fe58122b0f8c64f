// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/marker.hpp>

namespace ocl {

/// The layer's settings. They are read once from environment variables.
struct Settings {
    enum class Log { normal, off, verbose };

    Log log = Log::normal;
    p2p::WaitPolicy policy = p2p::WaitPolicy::adaptive;
    bool gpu_wait = false;
    std::chrono::nanoseconds timeout = p2p::forever;
    bool always_stage = false;
    bool send_whole = false;
    bool stop_on_release = false;
    /// Describes a variable that has an invalid value. If this is not empty, creating a buffer
    /// fails.
    std::string error;
};

const Settings& settings();

} // namespace ocl
