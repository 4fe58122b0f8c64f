// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/peer.hpp>

#include <cstddef>
#include <span>

namespace p2p {

/// Plays the card for the peer named "software", from any thread of the same process.
/// As behind an IOMMU, an access outside a live pin or window does not land: it throws bad_range.
class P2P_API SoftwareCard {
public:
    SoftwareCard();
    SoftwareCard(SoftwareCard&&) noexcept;
    SoftwareCard& operator=(SoftwareCard&&) noexcept;
    SoftwareCard(const SoftwareCard&) = delete;
    SoftwareCard& operator=(const SoftwareCard&) = delete;
    ~SoftwareCard();

    void write(BusAddress to, std::span<const std::byte> data) const;
    void read(BusAddress from, std::span<std::byte> data) const;
    /// Stores one aligned word after all earlier writes, then interrupts.
    void signal(BusAddress marker, std::uint32_t value) const;
    /// Loads one aligned word before all later reads: a credit counter or a signal.
    [[nodiscard]] std::uint32_t load(BusAddress word) const;

    /// Declares a window of zeroed card memory, as a BAR would offer. It ends with this object.
    Segment add_window(std::uint64_t size);
    /// Revokes every pin and marker of the software peer, as pulling the card would.
    void unplug() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace p2p
