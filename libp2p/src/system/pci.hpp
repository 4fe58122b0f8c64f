// SPDX-License-Identifier: MIT
// Reads information about PCI devices from sysfs. None of this needs root.
#pragma once

#include <p2p/address.hpp>

#include <vector>

namespace p2p::detail::pci {

/// Throws if /sys is not mounted.
void require_sysfs();

std::string sysfs_path(const PciAddress& device);
/// `file` is "vendor" or "device".
std::uint16_t read_id(const PciAddress& device, const char* file);
/// Returns -1 if the node is unknown.
int numa_node(const PciAddress& device);
std::vector<PciAddress> devices();

/// Returns the devices that match a PCI address or "vendor:device". Throws if there are none.
std::vector<PciAddress> match(std::string_view selector);
/// Returns the only element of `devices`, and throws if there are several. `what` describes the
/// devices in the error message, in the plural.
PciAddress only(const std::vector<PciAddress>& devices, const std::string& what);

/// Returns the name of the device's driver, or an empty string if none is bound.
std::string driver(const PciAddress& device);
/// Returns the path of the DRM device file whose name starts with `kind` ("card" or "renderD"), or
/// an empty string if the device has none.
std::string drm_node(const PciAddress& device, std::string_view kind);
/// Returns all six BARs. A BAR that is absent or is not a memory BAR has size 0.
std::vector<Aperture> bars(const PciAddress& device);
/// Returns the number of steps between the two devices in the sysfs device tree.
std::size_t distance(const PciAddress& a, const PciAddress& b);

} // namespace p2p::detail::pci
