// SPDX-License-Identifier: MIT
#pragma once

#include "bus_buffer.hpp"

namespace ocl {

/// Bus addresses that the CPU may write: in one of this process's bus-addressable buffers, which
/// is kept alive, or in a declared window of the peer.
class Destination {
public:
    /// Throws for any other address.
    Destination(const p2p::Peer& peer, p2p::BusAddress address, std::size_t size,
                p2p::Caching caching);
    Destination(const Destination&) = delete;
    Destination& operator=(const Destination&) = delete;
    ~Destination();

    /// Shorter than was asked for in a marker's page, whose end is not to be written.
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    /// Null for a window.
    [[nodiscard]] BusBuffer* owner() const { return owner_; }
    /// Throws if the memory has been revoked, so that what was written went nowhere.
    void check() const { pin_->check(); }

private:
    Mem owner_mem_;
    BusBuffer* owner_ = nullptr;
    std::optional<p2p::Pin> window_;
    const p2p::Pin* pin_ = nullptr;
    std::span<std::byte> bytes_;
};

} // namespace ocl
