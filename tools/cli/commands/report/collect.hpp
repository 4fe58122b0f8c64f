// SPDX-License-Identifier: MIT
// Collects a report, and keeps whatever identifies a machine or its owner out of it.
#pragma once

#include "commands/doctor/saved.hpp"

namespace report {

using namespace cli;

struct Collected {
    doctor::Files files;
    std::vector<std::string> notes; ///< what could not be read
};

/// Reads the running system for a report on this card and GPU, without its identifiers.
Collected collect(const std::string& peer, const std::string& gpu);

class Redactor {
public:
    /// `secrets` are the machine's known names, paths and serial numbers.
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
