// SPDX-License-Identifier: MIT
// The interface to the gpup2p kernel module. All of its ioctls are issued in this folder.
#pragma once

#include "link/link.hpp"

namespace p2p::detail::kernel {

/// Throws module_missing unless gpup2p.ko is loaded.
void require_module();

/// Returns the enabled cards whose device files this process can see.
std::vector<PciAddress> peers();
std::shared_ptr<Link> open(const PciAddress& peer);

void enable(const PciAddress& device, const EnableOptions& options);
void disable(const PciAddress& device, bool force);

} // namespace p2p::detail::kernel
