// SPDX-License-Identifier: MIT
#pragma once

#include "lease.hpp"

#include <pybind11/pybind11.h>

namespace binding {

/// Returns DLPack's device type and the device's number.
std::pair<int, int> dlpack_device(const Common& ring);

/// Orders the consumer's stream, which is numbered as the Python array API says, after the frame.
void dlpack_order(Lease& lease, std::optional<std::intptr_t> stream);

/// Returns a capsule that shares the lease, in the format of DLPack 1.0 or in the older one.
pybind11::capsule dlpack_capsule(std::shared_ptr<Lease> lease, bool versioned);

} // namespace binding
