// SPDX-License-Identifier: MIT
// Reads a machine from the saved output of lspci.
#pragma once

#include "support/inventory/machine.hpp"

namespace doctor {

using namespace inventory;

inline constexpr std::size_t max_functions = 4096;

/// The dump may be with or without hex bytes. Throws UsageError if it is not valid.
Machine read_dump(std::string_view bytes);

} // namespace doctor
