// SPDX-License-Identifier: MIT
// From the kernel's reason codes and figures to sentences.
#pragma once

#include "link.hpp"

#include <linux/gpup2p.h>

namespace p2p::detail::kernel {

/// Unless `reason` is none, throws "cannot ACTION: CAUSE: CURE".
void check(const std::string& action, Reason reason, const gpup2p_refusal& details = {});

/// The error for a refused GPUP2P_IOC_PIN_VRAM, which names each route that was tried.
RouteError route_error(const std::string& action, Reason reason, const gpup2p_pin_vram& request);

} // namespace p2p::detail::kernel
