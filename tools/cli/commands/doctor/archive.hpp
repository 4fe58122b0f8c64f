// SPDX-License-Identifier: MIT
// Writes and reads the report's archive, in memory.
#pragma once

#include <map>
#include <string>

namespace doctor {

/// Names and contents.
using Files = std::map<std::string, std::string>;

/// Returns a gzipped tar archive that has the files in one folder, and names no owner.
std::string pack(const Files& files);

struct Unpacked {
    bool is_archive = false;
    std::string bytes;
};

/// Returns the archive's file of that name or, if `bytes` is no archive, `bytes` itself after any
/// decompression. Throws cli::UsageError if the archive is damaged or lacks the file, or if the
/// result would be larger than a dump may be.
Unpacked unpack(std::string_view bytes, const std::string& name);

} // namespace doctor
