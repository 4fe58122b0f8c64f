// SPDX-License-Identifier: MIT
// PCI devices as sysfs shows them to any user.
#pragma once

#include <p2p/address.hpp>

#include <vector>

namespace p2p::detail::pci {

/// The names in a folder, sorted. None if it cannot be read.
std::vector<std::string> entries(const std::string& folder);

std::string sysfs_path(const PciAddress& device);
std::vector<PciAddress> devices();

/// The devices that a PCI address or "vendor:device" names. Throws unless there is at least one.
std::vector<PciAddress> match(std::string_view selector);
/// Throws unless `devices` holds exactly one. `what` is their description, in the plural.
PciAddress only(const std::vector<PciAddress>& devices, const std::string& what);

/// Empty if none is bound.
std::string driver(const PciAddress& device);
/// Its device file whose name starts with `kind`, "card" or "renderD". Empty if it has none.
std::string drm_node(const PciAddress& device, std::string_view kind);
/// The six BARs. One that is absent or not memory has size 0.
std::vector<Aperture> bars(const PciAddress& device);
/// How many steps through the device tree lie between the two.
std::size_t distance(const PciAddress& a, const PciAddress& b);

} // namespace p2p::detail::pci
