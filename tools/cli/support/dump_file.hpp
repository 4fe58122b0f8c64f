// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/fd.hpp>

#include <cstddef>
#include <span>
#include <string>

namespace cli {

/// An output file that is written later. It is opened immediately, so that a bad path fails before
/// any work is done. An existing file keeps its contents until save(). A file that this object
/// created is removed if it is never saved.
class DumpFile : p2p::detail::Immovable {
public:
    explicit DumpFile(std::string path);
    ~DumpFile();

    void save(std::span<const std::byte> mapping);
    /// Empties the file and keeps it, for a caller that writes to the returned descriptor itself.
    int begin();
    [[nodiscard]] bool is_regular() const;

private:
    void truncate() const;
    [[noreturn]] void fail() const;

    std::string path_;
    p2p::detail::Fd fd_;
    bool remove_ = false;
};

/// Creates an empty file with a new name in the folder for temporary files, and returns its path.
std::string new_temporary_file(const std::string& stem, const std::string& suffix);

} // namespace cli
