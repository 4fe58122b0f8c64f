// SPDX-License-Identifier: MIT
// Reads sysfs and its like. A missing or unreadable file counts as empty.
#pragma once

#include <p2p/internal/text.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace p2p::detail {

namespace fs = std::filesystem;

inline std::string contents(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

/// Returns the text from the end of the first occurrence of `key` to the end of that line.
inline std::string after(std::string_view text, std::string_view key) {
    return std::string(before(behind(text, key), "\n"));
}

inline std::string first_line(const fs::path& path) { return after(contents(path), ""); }

/// Parses the number with which a file starts. It is decimal, or has the prefix 0x.
inline std::uint64_t number_in(const fs::path& path) {
    return std::strtoull(contents(path).c_str(), nullptr, 0);
}

inline bool present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

/// Returns the sorted names in `folder` that start with `prefix`.
inline std::vector<std::string> entries(const fs::path& folder, std::string_view prefix = {}) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator at(folder, error), end; at != end; at.increment(error))
        if (std::string name = at->path().filename(); name.starts_with(prefix))
            names.push_back(std::move(name));
    std::sort(names.begin(), names.end());
    return names;
}

} // namespace p2p::detail
