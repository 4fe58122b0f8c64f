// SPDX-License-Identifier: MIT
// Helpers for reading files. A missing or unreadable file is treated as empty, so that doctor can
// report whatever else it finds.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace inventory {

namespace fs = std::filesystem;

inline std::string contents(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

/// Returns the text from the end of the first occurrence of `key` to the end of that line.
inline std::string after(const std::string& text, const std::string& key) {
    const std::size_t found = text.find(key);
    if (found == std::string::npos)
        return {};
    const std::size_t start = found + key.size();
    return text.substr(start, text.find('\n', start) - start);
}

inline std::string first_line(const fs::path& path) { return after(contents(path), ""); }

inline std::uint64_t to_number(const std::string& text) {
    return std::strtoull(text.c_str(), nullptr, 10);
}

inline bool present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

/// The names in `folder` that start with `prefix`.
inline std::vector<std::string> entries(const fs::path& folder, const std::string& prefix) {
    std::vector<std::string> names;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored))
        if (std::string name = entry.path().filename(); name.starts_with(prefix))
            names.push_back(std::move(name));
    return names;
}

} // namespace inventory
