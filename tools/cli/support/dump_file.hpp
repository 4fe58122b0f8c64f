// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace cli {

/// An output file that is written later. It is opened immediately, so that a bad path fails before
/// any work is done. An existing file keeps its contents until save(). A file that this object
/// created is removed if it is never saved.
class DumpFile {
public:
    explicit DumpFile(std::string path);
    DumpFile(const DumpFile&) = delete;
    DumpFile& operator=(const DumpFile&) = delete;
    ~DumpFile();

    void save(std::span<const std::byte> mapping);
    /// Empties the file and keeps it, for a caller that writes to the returned descriptor itself.
    int begin();

private:
    void truncate() const;
    [[noreturn]] void fail() const;

    std::string path_;
    int fd_ = -1;
    bool remove_ = false;
};

} // namespace cli
