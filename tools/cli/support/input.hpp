// SPDX-License-Identifier: MIT
// Reads the files that users write or paste.
#pragma once

#include <string>

namespace cli {

inline constexpr std::size_t max_input_size = std::size_t{32} << 20U;

/// Reads standard input if `path` is "-". Throws UsageError if it cannot, or at max_input_size.
std::string read_input(const std::string& path);

/// Converts a text file, as any editor or mail program saves it, to UTF-8 with only "\n" between
/// lines and only " " between words. The file is in UTF-8, unless a byte order mark says otherwise.
std::string plain_text(std::string_view bytes);

} // namespace cli
