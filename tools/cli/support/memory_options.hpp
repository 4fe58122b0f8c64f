// SPDX-License-Identifier: MIT
#pragma once

#include "command.hpp"

#include <p2p/marker.hpp>

namespace cli {

/// The options that say which card a command uses, and where its buffers are.
class MemoryOptions {
public:
    void declare(Options& options);
    /// Throws UsageError if the options contradict each other.
    void check() const;

    [[nodiscard]] p2p::Peer open() const { return p2p::Peer::open(peer); }
    /// Returns a zeroed buffer.
    [[nodiscard]] p2p::Pin pin(const p2p::Peer& card, std::uint64_t size,
                               bool contiguous = true) const;
    [[nodiscard]] p2p::Marker marker(const p2p::Peer& card, std::uint64_t start = 0) const;

    std::string peer;
    std::string gpu;
    std::string route = "auto";
    std::string host;
};

/// Parses the value of --size.
std::uint64_t parse_buffer_size(const std::string& text);

/// Parses the value of --credit-register, which may be empty.
std::optional<p2p::BusAddress> credit_register(const p2p::Peer& card, const std::string& text);

inline constexpr const char* credit_register_help =
    "Write the credit to this offset in the card's first mappable range, instead of to host memory";

} // namespace cli
