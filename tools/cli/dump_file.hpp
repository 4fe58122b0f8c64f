// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace cli {

/// A file to be written later. It is opened at once, so that a bad path fails before the work is
/// done; what it held stays until save(), and a file that we made but never saved is removed.
class DumpFile {
public:
    explicit DumpFile(std::string path);
    DumpFile(const DumpFile&) = delete;
    DumpFile& operator=(const DumpFile&) = delete;
    ~DumpFile();

    void save(std::span<const std::byte> mapping);

private:
    [[noreturn]] void fail() const;

    std::string path_;
    int fd_ = -1;
    bool remove_ = false;
};

} // namespace cli
