// SPDX-License-Identifier: MIT
#pragma once

#include "support/dump_file.hpp"
#include "support/hold.hpp"

namespace cli::capture {

/// A file, or standard output if its name is "-". A reader that stalls does not block signals.
class Output : p2p::detail::Immovable {
public:
    explicit Output(const std::string& path);
    ~Output();

    /// Returns false if the reader has gone, or if it has stalled and a signal has come. The first
    /// call empties an existing file.
    bool write(std::span<const std::byte> bytes, Hold& hold);

private:
    std::string name_;
    std::optional<DumpFile> file_;
    int fd_ = -1;
    int flags_ = 0;
};

} // namespace cli::capture
