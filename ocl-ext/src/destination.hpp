// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"

namespace ocl {

/// A CPU mapping of the bus addresses that an external buffer writes to. They are either in one of
/// this process's bus-addressable buffers for the same card, which this object keeps alive, or in a
/// window of the card.
class Destination : Immovable {
public:
    /// Throws for any other address.
    Destination(const p2p::Peer& peer, p2p::BusAddress address, std::size_t size,
                p2p::Caching caching);
    ~Destination();

    /// For a marker's page this may be shorter than requested, because the canary at the end of the
    /// page must not be overwritten.
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    /// Returns null if the destination is in the card's BAR.
    [[nodiscard]] BusBuffer* owner() const { return owner_; }
    /// Throws if the memory has been revoked, in which case the writes did not reach it.
    void check() const { pin_->check(); }

private:
    Mem owner_mem_;
    BusBuffer* owner_ = nullptr;
    std::optional<p2p::Pin> window_;
    const p2p::Pin* pin_ = nullptr;
    std::span<std::byte> bytes_;
};

} // namespace ocl
