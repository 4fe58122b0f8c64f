// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/device_file.hpp"

namespace p2p::detail::kernel {

/// Issues GPUP2P_IOC_PIN_INFO, which `request` starts out as, and fetches every segment.
/// Nothing if there is no such pin.
std::optional<PinInfo> query(const DeviceFile& file, gpup2p_pin_info& request);

/// Takes over a new handle, which is released even if this throws.
std::shared_ptr<Object> adopt(const std::shared_ptr<const DeviceFile>& file, std::uint32_t handle);

} // namespace p2p::detail::kernel
