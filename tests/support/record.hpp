// SPDX-License-Identifier: MIT
#pragma once

#include "support/catch.hpp"
#include "support/mi210.hpp"

#include <dlfcn.h>

#include <sstream>

namespace test {

/// Returns the events that the GPUs have logged since the last call. Each line starts with "gpu G".
/// The log is that of the simulated KFD (tools/lab/sim/kfd/kfd.cpp) if it is in use, and otherwise
/// that of the lab's GPU model (mi210/control_bar.hpp).
inline std::string take_record() {
    if (void* take = ::dlsym(RTLD_DEFAULT, "sim_kfd_take_record"))
        return reinterpret_cast<const char* (*)()>(take)();
    std::string record;
    for (const char* name : {"LAB_GPU", "LAB_GPU2"}) {
        const char* gpu = std::getenv(name);
        std::istringstream lines(gpu ? Mi210(gpu).take_record() : "");
        for (std::string line; std::getline(lines, line);)
            record.append("gpu ").append(gpu).append(" ").append(line).append("\n");
    }
    return record;
}

} // namespace test
