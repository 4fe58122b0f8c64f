// SPDX-License-Identifier: MIT
// The way to gpup2p.ko. Every ioctl on it is issued in this folder.
#pragma once

#include "link.hpp"

namespace p2p::detail::kernel {

/// Throws module_missing unless gpup2p.ko is loaded.
void require_module();

std::vector<PciAddress> peers();
std::shared_ptr<Link> open(const PciAddress& peer);

void enable(const PciAddress& device, const EnableOptions& options);
void disable(const PciAddress& device, bool force);

} // namespace p2p::detail::kernel
