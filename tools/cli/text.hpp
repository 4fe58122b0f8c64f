// SPDX-License-Identifier: MIT
// The user's words, on their way in and out.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace cli {

/// Bad input: exit status 2, where any other exception gives 1.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// "4096", "0x1000", "64K", "64MiB", "1.5G". `option` is for the error.
std::uint64_t parse_size(const std::string& text, const char* option);

/// `text` with nothing that a terminal would act on.
std::string printable(std::string text);

/// For exec: pointers into `words`, and a null one.
std::vector<char*> to_argv(const std::vector<std::string>& words);

} // namespace cli
