// SPDX-License-Identifier: MIT
// Where a card's device file is, and why a process may lack it. A container sees the host's devices
// in /sys, but has only the device files that it was given.
#pragma once

#include <p2p/internal/files.hpp>
#include <p2p/internal/pci.hpp>

namespace p2p::detail {

inline constexpr const char* device_folder = "/dev/gpup2p/";

/// The fix for a device file that Linux has created, but that is missing or blocked here.
inline constexpr const char* pass_device_cure =
    "if this is a container, start it with that device; on the host, `gpup2p cdi` lists all that "
    "a card needs";

/// Returns a name such as 0000-03-00.0, because a container runtime's --device takes no colon.
inline std::string name_without_colons(const PciAddress& card) {
    std::string name = to_string(card);
    std::replace(name.begin(), name.end(), ':', '-');
    return name;
}

/// Returns the card's device file, under its usual name unless only the other one exists.
inline std::string device_file_of(const PciAddress& card) {
    const std::string usual = device_folder + to_string(card);
    const std::string other = device_folder + name_without_colons(card);
    return !present(usual) && present(other) ? other : usual;
}

/// Returns the folder in sysfs that exists while the card is enabled.
inline std::string sysfs_folder_of_peer(const PciAddress& card) {
    return "/sys/class/misc/gpup2p-" + to_string(card);
}

inline bool is_enabled(const PciAddress& card) { return present(sysfs_folder_of_peer(card)); }

/// Returns the enabled cards in order, whether or not their device files are here.
inline std::vector<PciAddress> enabled_cards() {
    constexpr std::string_view prefix = "gpup2p-";
    std::vector<PciAddress> cards;
    for (const std::string& name : entries("/sys/class/misc", prefix)) {
        if (const auto card = PciAddress::parse(name.substr(prefix.size())))
            cards.push_back(*card);
    }
    std::sort(cards.begin(), cards.end());
    return cards;
}

/// Does for the peers that this process opens from now on what GPUP2P_NO_DMA=1 does, and unlike the
/// variable is not passed on to the programs that it runs. It covers the OpenCL layer's pins too.
P2P_API void promise_no_dma(bool promised = true);

} // namespace p2p::detail
