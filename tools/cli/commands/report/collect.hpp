// SPDX-License-Identifier: MIT
#pragma once

#include "commands/doctor/archive.hpp"

#include <vector>

namespace report {

struct Collected {
    doctor::Files files;
    std::vector<std::string> notes; ///< what could not be read
};

/// Reads the running system for a report on this card and GPU, without its identifiers.
Collected collect(const std::string& peer, const std::string& gpu);

} // namespace report
