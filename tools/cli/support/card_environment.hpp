// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/command_card.hpp>

namespace cli {

/// Returns the variables that tell a COMMAND of one buffer. See docs/cli.md.
p2p::detail::Variables buffer_variables(const p2p::Peer& card,
                                        std::span<const p2p::Segment> segments, std::uint64_t size,
                                        const p2p::Marker& marker);

} // namespace cli
