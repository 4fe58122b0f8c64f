// SPDX-License-Identifier: MIT
/// @file
/// The card's side of the software peer. docs/rings.md is an introduction.
#pragma once

#include <p2p/peer.hpp>

#include <cstddef>
#include <span>

namespace p2p {

/// Performs the card's accesses for the peer named `software`, from any thread of the same process.
/// As with an IOMMU, an access outside a live pin or window has no effect: it throws `Error` with
/// `bad_range`. While one exists, the software peer does not begin to play a ring by itself.
class P2P_API SoftwareCard {
public:
    /// Creates a card. All instances in a process see the same pins.
    SoftwareCard();

    /// A `SoftwareCard` can be moved but not copied.
    SoftwareCard(SoftwareCard&&) noexcept;
    SoftwareCard& operator=(SoftwareCard&&) noexcept;
    ~SoftwareCard();

    /// Copies `data` to the bus address `to`, as a DMA write would.
    void write(BusAddress to, std::span<const std::byte> data) const;

    /// Fills `data` from the bus address `from`, as a DMA read would.
    void read(BusAddress from, std::span<std::byte> data) const;

    /// Stores one aligned 32-bit word after all earlier writes, and wakes waiting threads as an
    /// interrupt would.
    void signal(BusAddress marker, std::uint32_t value) const;

    /// Loads one aligned 32-bit word before all later reads. Use it to read a ring's index or a
    /// signal.
    [[nodiscard]] std::uint32_t load(BusAddress word) const;

    /// Creates zeroed card memory that the application can map, like a range of a BAR, and returns
    /// its bus addresses. The range is revoked when this object is destroyed.
    Segment add_window(std::uint64_t size);

    /// Revokes every pin and marker of the software peer with `peer_gone`, as removing a card
    /// would.
    void unplug() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace p2p
