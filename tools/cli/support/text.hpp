// SPDX-License-Identifier: MIT
// Helpers for parsing user input and for printing it safely.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace cli {

/// An error in the user's input. It causes exit status 2, whereas other failures cause 1.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Parses a size such as "4096", "0x1000", "64K", "64MiB" or "1.5G". `option` is the name to use in
/// an error message.
std::uint64_t parse_size(const std::string& text, const char* option);

/// Replaces the control characters in `text`, so that a terminal does not interpret them.
std::string printable(std::string text);

/// Flushes standard output, and throws if any write to it has failed. A pipe that its reader has
/// closed is no failure.
void check_output();

} // namespace cli
