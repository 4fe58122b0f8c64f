// SPDX-License-Identifier: MIT
// What a process publishes about its rings: a Heading and a PublishedRing for each, in an anonymous
// file. Others open that through /proc/PID/fd, so Linux decides who may, and it ends with the
// process. Nobody maps the file, so neither side can make the other crash or wait.
#pragma once

#include <p2p/internal/ring_stats.hpp>

#include <bit>
#include <span>

namespace p2p::detail {

inline constexpr const char* published_name = "gpup2p-rings";

struct Heading {
    /// Change this with the layout of either struct.
    static constexpr std::uint64_t our_format = 0x0001'706f'7470'3270;

    std::uint64_t format = our_format;
    std::int64_t time = 0; ///< by CLOCK_MONOTONIC, in nanoseconds
    std::uint64_t rings = 0;
    /// Shows a read that has overlapped a write.
    std::uint64_t checksum = 0;
};

/// Returns the value for Heading::checksum, by FNV-1a on words.
inline std::uint64_t checksum_of(const Heading& heading, std::span<const PublishedRing> rings) {
    using Words = std::array<std::uint64_t, sizeof(PublishedRing) / sizeof(std::uint64_t)>;
    auto sum = std::uint64_t(heading.time);
    for (const PublishedRing& ring : rings) {
        for (const std::uint64_t word : std::bit_cast<Words>(ring))
            sum = (sum ^ word) * 0x100'0000'01b3;
    }
    return sum;
}

} // namespace p2p::detail
