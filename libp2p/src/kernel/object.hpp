// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/node.hpp"

namespace p2p::detail::kernel {

/// Issues GPUP2P_IOC_PIN_INFO, which `request` starts out as, and fetches every segment.
/// Nothing if there is no such pin.
std::optional<PinInfo> query(const Node& node, gpup2p_pin_info& request);

/// Takes over a new handle, which is released even if this throws.
std::shared_ptr<Object> adopt(const std::shared_ptr<const Node>& node, std::uint32_t handle);

} // namespace p2p::detail::kernel
