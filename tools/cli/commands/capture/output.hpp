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
    bool write(std::span<const std::byte> frame, Hold& hold);
    /// Writes the small frames that have been gathered for a regular file.
    void flush(Hold& hold);

    /// Returns whether a frame of this size is written at once, and can be taken back.
    [[nodiscard]] bool can_take_back(std::size_t size) const {
        return is_regular_ && size >= block;
    }
    /// Removes the last frame, which has `size` bytes.
    void take_back(std::size_t size);

    // These count what has been written.
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    bool is_cut = false; ///< a reader that is still there has got only part of the last frame

private:
    using Clock = std::chrono::steady_clock;

    /// A longer write would keep a free-running card's slots waiting.
    static constexpr std::size_t block = 64 << 10;

    bool send(std::span<const std::byte> data, std::uint64_t count, Hold& hold);
    [[noreturn]] void fail(int error) const;

    std::string name_;
    std::optional<DumpFile> file_;
    bool is_regular_ = false;
    int fd_ = -1;
    int flags_ = 0;

    std::vector<std::byte> gathered_;
    std::uint64_t gathered_frames_ = 0;
    Clock::time_point flushed_;
};

} // namespace cli::capture
