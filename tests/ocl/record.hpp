// SPDX-License-Identifier: MIT
#pragma once

#include "support/catch.hpp"

#include <dlfcn.h>

namespace test {

/// What the simulated KFD's GPUs have seen since the last call: see tests/sim-kfd/kfd.cpp.
inline std::string take_record() {
    void* take = ::dlsym(RTLD_DEFAULT, "sim_kfd_take_record");
    REQUIRE(take);
    return reinterpret_cast<const char* (*)()>(take)();
}

} // namespace test
