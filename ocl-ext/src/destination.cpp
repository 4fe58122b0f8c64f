// SPDX-License-Identifier: MIT
#include "destination.hpp"

namespace ocl {

namespace {

bool contains(const p2p::Pin& pin, p2p::BusAddress address, std::size_t size) {
    const std::uint64_t offset = address.value - pin.address().value;
    return address >= pin.address() && offset < pin.size() && size <= pin.size() - offset;
}

} // namespace

Destination::Destination(const p2p::Peer& peer, p2p::BusAddress address, std::size_t size,
                         p2p::Caching caching) {
    owner_mem_ = retain_matching([&](Buffer& buffer) {
        const auto* candidate = dynamic_cast<BusBuffer*>(&buffer);
        const Pinned* pinned = candidate ? candidate->pinned() : nullptr;
        return pinned && buffer.peer.get() == &peer &&
               (contains(pinned->surface, address, size) ||
                contains(pinned->marker.pin(), address, size));
    });
    if (!owner_mem_) {
        pin_ = &window_.emplace(p2p::Pin::window(peer, address, size, caching));
        bytes_ = pin_->map();
        return;
    }

    owner_ = find<BusBuffer>(owner_mem_.get());
    const Pinned& pinned = *owner_->pinned();
    if (contains(pinned.surface, address, size)) {
        pin_ = &pinned.surface;
        bytes_ = pin_->map().subspan(address.value - pin_->address().value, size);
    } else {
        pin_ = &pinned.marker.pin();
        bytes_ = pin_->map().first(std::min(size, p2p::Marker::writable_size));
    }
    ++owner_->aliases;
}

Destination::~Destination() {
    if (owner_)
        --owner_->aliases;
}

} // namespace ocl
