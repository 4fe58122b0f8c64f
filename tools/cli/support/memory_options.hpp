// SPDX-License-Identifier: MIT
#pragma once

#include "command.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/command_card.hpp>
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
    "Write the credit to this offset in the card's first window, instead of to host memory";

/// Returns the GPU that --gpu selects, or libp2p's default for `peer` if `name` is empty.
p2p::Gpu chosen_gpu(const p2p::Peer& peer, const std::string& name);

/// Returns the variables that tell a COMMAND of one buffer. See docs/cli.md.
p2p::detail::Variables buffer_variables(const p2p::Peer& card,
                                        std::span<const p2p::Segment> segments, std::uint64_t size,
                                        const p2p::Marker& marker);

} // namespace cli
