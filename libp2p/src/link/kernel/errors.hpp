// SPDX-License-Identifier: MIT
// Converts the kernel module's error codes and their details to exceptions with readable messages.
#pragma once

#include "link/link.hpp"

#include <linux/gpup2p.h>

namespace p2p::detail::kernel {

/// Throws an error of the form "cannot ACTION: CAUSE: FIX", unless `reason` is Reason::none.
void check(const std::string& action, Reason reason, const gpup2p_refusal& details = {});

/// Returns the error for a failed GPUP2P_IOC_PIN_VRAM. Its message names each route that was
/// tried.
RouteError route_error(const std::string& action, Reason reason, const gpup2p_pin_vram& request);

} // namespace p2p::detail::kernel
