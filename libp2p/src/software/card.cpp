// SPDX-License-Identifier: MIT
// SoftwareCard, with which a program plays the part of the card for the software peer.
#include <p2p/software_card.hpp>

#include "software/bus.hpp"

#include <algorithm>

namespace p2p {

using detail::software::Bus;
using detail::software::Region;

namespace {

std::atomic_ref<std::uint32_t> word_at(BusAddress address, std::span<std::byte> bytes) {
    if (address.value % sizeof(std::uint32_t) != 0)
        throw Error(Reason::bad_range, to_string(address) + " is not the address of a 32-bit word",
                    "align it to 4 bytes");
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(bytes.data()));
}

} // namespace

struct SoftwareCard::State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
        for (const auto& window : windows) {
            Bus::instance().remove(*window);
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
    Bus::instance().with({to, data.size()}, [&](const auto&, std::span<std::byte> bytes) {
        std::copy(data.begin(), data.end(), bytes.begin());
    });
}

void SoftwareCard::read(BusAddress from, std::span<std::byte> data) const {
    Bus::instance().with({from, data.size()}, [&](const auto&, std::span<std::byte> bytes) {
        std::copy(bytes.begin(), bytes.end(), data.begin());
    });
}

void SoftwareCard::signal(BusAddress marker, std::uint32_t value) const {
    Bus::instance().with({marker, sizeof value}, [&](const auto& region, auto bytes) {
        word_at(marker, bytes).store(value);
        region->wake();
    });
}

std::uint32_t SoftwareCard::load(BusAddress word) const {
    return Bus::instance().with({word, sizeof(std::uint32_t)}, [&](const auto&, auto bytes) {
        return word_at(word, bytes).load(std::memory_order_acquire);
    });
}

Segment SoftwareCard::add_window(std::uint64_t size) {
    detail::check_size(size);
    state_->windows.push_back(
        Bus::instance().add({.size = detail::round_up(size, detail::page_size),
                             .placement = Placement::window,
                             .caching = Caching::cached}));
    return state_->windows.back()->info.segments.front();
}

void SoftwareCard::unplug() const { Bus::instance().revoke_pins(Reason::peer_gone); }

} // namespace p2p
