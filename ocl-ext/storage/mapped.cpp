// SPDX-License-Identifier: MIT
// Storage for runtimes that can compute directly on a CPU mapping, such as PoCL.
#include "host_memory.hpp"
#include "storage/storage.hpp"

namespace ocl {

namespace {

class MappedStorage final : public Storage {
public:
    explicit MappedStorage(Pinned pinned) : pinned_(std::move(pinned)) {}
    Pinned pin(const p2p::Peer& /*peer*/, cl_device_id /*owning_device*/) override {
        return std::move(pinned_);
    }

private:
    Pinned pinned_;
};

Pinned pin_new(const p2p::Peer& peer, std::size_t size, p2p::Placement placement) {
    std::optional<p2p::Gpu> gpu;
    if (placement == p2p::Placement::vram)
        gpu = p2p::Gpu::nearest(peer);
    p2p::Pin surface = gpu ? p2p::Pin::vram(peer, *gpu, size) : p2p::Pin::host(peer, size);
    p2p::Marker marker = gpu ? p2p::Marker::vram(peer, *gpu) : p2p::Marker::host(peer);
    return {std::move(surface), std::move(marker)};
}

} // namespace

Allocation allocate_mapped(const Request& request, p2p::Placement placement) {
    Pinned pinned = pin_new(request.peer, round_up(request.size, page_size), placement);
    const std::span<std::byte> memory = pinned.surface.map().first(request.size);
    Mem mem = wrap_memory(request.context, request.access, memory);
    if (!is_in_place(request.context, mem, memory))
        throw p2p::Error(p2p::Reason::unsupported,
                         name_of(devices_of(request.context).at(0)) +
                             " works on a copy of the mapping that the card writes to",
                         "use ROCm or PoCL");
    auto storage = std::make_unique<MappedStorage>(std::move(pinned));
    return {std::move(mem), std::move(storage)};
}

} // namespace ocl
