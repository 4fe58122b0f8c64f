// SPDX-License-Identifier: MIT
#pragma once

#include "mi210/address_space.hpp"

namespace mi210 {

/// Returns the name of the GPU kernel whose descriptor is at this address.
std::string kernel_name(const AddressSpace& memory, u64 descriptor);

} // namespace mi210
