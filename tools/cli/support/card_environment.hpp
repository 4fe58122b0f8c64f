// SPDX-License-Identifier: MIT
// The environment variables that tell a COMMAND where its card must write. See docs/cli.md.
#pragma once

#include <p2p/ring.hpp>

namespace cli {

/// Describes one buffer, and removes whatever an outer command has said about a ring.
void export_buffer(const p2p::Peer& card, std::span<const p2p::Segment> segments,
                   std::uint64_t size, const p2p::Marker& marker);

/// Describes a new ring. `frames` is 0 if there is no limit.
void export_ring(const p2p::Peer& card, const p2p::Ring& ring, p2p::Flow flow,
                 std::uint64_t frame_size, std::uint64_t frames);

} // namespace cli
