// SPDX-License-Identifier: MIT
// No GPU code runs. The CPU stands in for the few kernels that ROCm and the tests launch.
#pragma once

#include "mi210/address_space.hpp"

namespace mi210 {

/// Of the kernel whose descriptor lies there.
std::string kernel_name(const AddressSpace& memory, u64 descriptor);

/// Does what that kernel would, for `items` work-items. Returns false while the kernel would still
/// be running, and must then be called again. Throws if there is no stand-in.
bool stand_in(const std::string& name, const AddressSpace& memory, u64 arguments, u32 items);

} // namespace mi210
