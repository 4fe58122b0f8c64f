// SPDX-License-Identifier: MIT
// Pins that are held by the kernel module.
#pragma once

#include "link/kernel/device_file.hpp"

namespace p2p::detail::kernel {

/// Issues GPUP2P_IOC_PIN_INFO with `request`, and repeats it if the segments did not all fit. The
/// answer is left in `request`. Returns nothing if there is no such pin.
std::optional<PinInfo> query(const DeviceFile& file, gpup2p_pin_info& request);

/// Takes ownership of a new handle. If this function throws, it releases the handle.
std::shared_ptr<Object> adopt(const std::shared_ptr<const DeviceFile>& file, std::uint32_t handle);

} // namespace p2p::detail::kernel
