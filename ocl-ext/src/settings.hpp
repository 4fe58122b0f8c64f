// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/marker.hpp>

namespace ocl {

/// What the environment asks for, read once.
struct Settings {
    enum class Log { off, normal, verbose };

    Log log = Log::normal;
    p2p::WaitPolicy policy = p2p::WaitPolicy::adaptive;
    std::chrono::nanoseconds timeout = p2p::forever;
    bool always_stage = false;
    /// Names a variable with a bad value. No buffer is made while it is set.
    std::string error;
};

const Settings& settings();

} // namespace ocl
