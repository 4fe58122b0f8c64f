// SPDX-License-Identifier: MIT
// The model runs no GPU code. It has a CPU implementation, called a stand-in, of each of the few
// GPU kernels that ROCm and the tests launch.
#pragma once

#include "mi210/address_space.hpp"

namespace mi210 {

/// Returns the name of the GPU kernel whose descriptor is at this address.
std::string kernel_name(const AddressSpace& memory, u64 descriptor);

/// Runs the named kernel's stand-in for `items` work-items. Returns false if the kernel would still
/// be running, and must then be called again. Throws if there is no stand-in.
bool stand_in(const std::string& name, const AddressSpace& memory, u64 arguments, u32 items);

} // namespace mi210
