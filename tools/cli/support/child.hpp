// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace cli {

/// Runs a program without a shell, and returns what it wrote to standard output and, if `errors`
/// is set, to standard error. Throws std::runtime_error if the program cannot be started, or if it
/// does not end within `limit`, in which case it is killed.
std::string output_of(const std::vector<std::string>& command, std::chrono::seconds limit,
                      bool errors);

} // namespace cli
