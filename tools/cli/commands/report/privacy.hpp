// SPDX-License-Identifier: MIT
// Keeps whatever identifies a machine or its owner out of a report.
#pragma once

#include "support/inventory/machine.hpp"

namespace report {

class Redactor {
public:
    /// `secrets` are the machine's known names and serial numbers.
    explicit Redactor(std::vector<std::string> secrets);

    /// Replaces those, and anything that looks like a UUID, a MAC or IP address or a home
    /// directory.
    [[nodiscard]] std::string operator()(std::string text) const;
    /// Also removes every value and every unknown word that has no bearing on PCIe, DMA or GPUs.
    [[nodiscard]] std::string command_line(const std::string& text) const;

private:
    std::vector<std::string> secrets_;
};

/// Returns the function's part of a dump, as `lspci -F` and `doctor --from` read it. Only the
/// header and the standard capabilities that doctor needs are kept, since serial numbers, MAC
/// addresses and UUIDs can be anywhere else.
std::string dump_of(const inventory::Function& function, std::span<const std::uint8_t> config);

} // namespace report
