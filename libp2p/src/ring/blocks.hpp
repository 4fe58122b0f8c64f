// SPDX-License-Identifier: MIT
// A ring's slots are one buffer if that can be pinned, and otherwise as few buffers as can be.
#pragma once

#include <p2p/internal/ring_core.hpp>

namespace p2p::detail {

/// The most buffers for one ring, each of which is a pin of the kernel module.
inline constexpr std::uint32_t max_blocks = 1024;

/// The buffers of a ring's slots. Each but the last has `slots_each` slots.
struct Blocks {
    std::vector<Pin> pins;
    std::uint32_t slots_each = 1;
};

/// Returns the distance between two slots of one buffer.
std::uint64_t stride_of(std::uint64_t frame_size);

/// `options.layout` counts as `one_range` if it is `automatic`. `begin` is called before each
/// attempt, and the pins of a failed attempt are released after it.
Blocks allocate_blocks(const Peer& peer, const RingOptions& options, const Allocator& allocate,
                       const std::function<void()>& begin = {});

} // namespace p2p::detail
