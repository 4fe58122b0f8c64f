// SPDX-License-Identifier: MIT
// SoftwareCard, with which a program plays the part of the card for the software peer.
#include <p2p/software_card.hpp>

#include "link/software/bus.hpp"

#include <algorithm>

namespace p2p {

using detail::software::bus;
using detail::software::Region;

struct SoftwareCard::State : detail::Immovable {
    State() { ++bus().cards; }
    ~State() {
        --bus().cards;
        for (const auto& window : windows) {
            bus().remove(*window);
            window->revoke(Reason::peer_gone);
        }
    }

    std::vector<std::shared_ptr<Region>> windows;
};

SoftwareCard::SoftwareCard() : state_(std::make_unique<State>()) {}
SoftwareCard::SoftwareCard(SoftwareCard&&) noexcept = default;
SoftwareCard& SoftwareCard::operator=(SoftwareCard&&) noexcept = default;
SoftwareCard::~SoftwareCard() = default;

void SoftwareCard::write(BusAddress to, std::span<const std::byte> data) const {
    bus().write({to, data.size()}, [&](std::span<std::byte> bytes) {
        std::copy(data.begin(), data.end(), bytes.begin());
    });
}

void SoftwareCard::read(BusAddress from, std::span<std::byte> data) const {
    bus().with({from, data.size()}, [&](const auto& region, std::span<std::byte> bytes) {
        if (region->mirror)
            region->mirror(bytes, false);
        std::ranges::copy(bytes, data.begin());
    });
}

void SoftwareCard::signal(BusAddress marker, std::uint32_t value) const {
    bus().signal(marker, value);
}

std::uint32_t SoftwareCard::load(BusAddress word) const { return bus().load(word); }

Segment SoftwareCard::add_window(std::uint64_t size) {
    detail::check_size(size);
    state_->windows.push_back(bus().add({.size = detail::round_up(size, detail::page_size),
                                         .placement = Placement::window,
                                         .caching = Caching::cached}));
    return state_->windows.back()->info.segments.front();
}

void SoftwareCard::unplug() const { bus().revoke_pins(Reason::peer_gone); }

} // namespace p2p
