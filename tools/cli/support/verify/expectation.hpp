// SPDX-License-Identifier: MIT
#pragma once

#include "diagnosis.hpp"

#include <fstream>

namespace cli::verify {

/// What the card should send: the frames of a file, a pattern, or anything if neither is given.
class Expectation {
public:
    /// The names for --pattern. `random` is for what the card reads, as it cannot be predicted.
    static std::vector<std::string> patterns() { return {"counter", "bytes", "zeros"}; }

    /// Throws UsageError unless the file is a regular one, and has at least one whole frame.
    Expectation(const std::string& path, std::string pattern, std::uint64_t frame_size);

    /// A file is played in a loop, and its last frame may be short.
    std::optional<Bytes> frame(std::uint64_t number);

private:
    std::ifstream file_;
    std::uint64_t file_size_ = 0;
    std::string pattern_;
    std::uint64_t frame_size_;
};

} // namespace cli::verify
