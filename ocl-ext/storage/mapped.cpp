// SPDX-License-Identifier: MIT
#include "host_memory.hpp"
#include "storage/storage.hpp"

namespace ocl {

namespace {

class MappedStorage final : public Storage {
public:
    explicit MappedStorage(Pinned pinned) : pinned_(std::move(pinned)) {}
    Pinned pin(const p2p::Peer& /*peer*/, cl_device_id /*home*/) override {
        return std::move(pinned_);
    }

private:
    Pinned pinned_;
};

Pinned pin_new(const p2p::Peer& peer, std::size_t size) {
    if (peer.info().kind == p2p::PeerKind::software)
        return {p2p::Pin::host(peer, size), p2p::Marker::host(peer)};
    const p2p::Gpu gpu = p2p::Gpu::nearest(peer);
    return {p2p::Pin::vram(peer, gpu, size), p2p::Marker::vram(peer, gpu)};
}

} // namespace

Allocation allocate_mapped(const Request& request) {
    Pinned pinned = pin_new(request.peer, round_up(request.size, page_size));
    Mem mem =
        wrap_memory(request.context, request.access, pinned.surface.map().first(request.size));
    return {std::move(mem), std::make_unique<MappedStorage>(std::move(pinned))};
}

} // namespace ocl
