// SPDX-License-Identifier: MIT
// Allocates the parts of a stream ring, so that both the card and the GPU can reach them.
#pragma once

#include "runtime/runtime.hpp"

namespace p2p::detail {

class StreamAllocator {
public:
    /// Throws if `memory` is not possible with this card.
    StreamAllocator(const Peer& peer, Runtime& runtime, StreamMemory memory);

    [[nodiscard]] Shared<Pin> slot(std::uint64_t size) const;
    /// If `polled`, a running kernel can see the marker change.
    [[nodiscard]] Shared<Marker> marker(std::uint64_t start, bool polled) const;
    /// Returns a page for the host's index. Its handle is null if the GPU cannot map it.
    [[nodiscard]] Shared<Pin> credit() const;

private:
    [[nodiscard]] Shared<Pin> in_host(std::uint64_t size, bool marker) const;

    const Peer& peer_;
    Runtime& runtime_;
    StreamMemory memory_;
};

/// Writes the start of a slot as the card would, without the GPU's runtime knowing of it.
void write_as_card(const Pin& slot, std::span<const std::byte> bytes);

} // namespace p2p::detail
