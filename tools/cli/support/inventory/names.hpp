// SPDX-License-Identifier: MIT
// Converts between PCI IDs and the names that lspci prints, through the PCI ID database.
#pragma once

#include "machine.hpp"

#include <set>

namespace inventory {

/// Returns the device's name, or an empty string if the database lacks it.
std::string device_name(std::uint16_t vendor, std::uint16_t device);

/// Reads the first lines of one dump's functions.
class Identifier {
public:
    /// Sets the class, the IDs and the name from what follows the address, such as "Memory
    /// controller: Xilinx Corporation Device 7024". Returns false if lspci prints no such line.
    bool identify(std::string_view heading, Function& function);

private:
    void look_up(std::string_view words, Function& function);

    std::set<std::uint16_t> searched_vendors_;
};

} // namespace inventory
