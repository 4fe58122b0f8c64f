// SPDX-License-Identifier: MIT
// Helpers for reading files. A missing or unreadable file is treated as empty, so that doctor can
// report whatever else it finds.
#pragma once

#include <p2p/internal/pci.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace inventory {

namespace fs = std::filesystem;
namespace pci = p2p::detail::pci;
using pci::entries;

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

} // namespace inventory
