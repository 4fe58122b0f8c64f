// SPDX-License-Identifier: MIT
#include "host_memory.hpp"
#include "storage/storage.hpp"

#include <algorithm>

namespace ocl {

namespace {

class NvidiaStorage final : public Storage {
public:
    explicit NvidiaStorage(std::span<std::byte> memory) : memory_(memory) {}
    Pinned pin(const p2p::Peer& peer, cl_device_id /*owning_device*/) override {
        p2p::Pin surface = p2p::Pin::borrow(peer, memory_);
        p2p::Marker marker = p2p::Marker::host(peer);
        return {std::move(surface), std::move(marker)};
    }

private:
    std::span<std::byte> memory_;
};

} // namespace

Allocation allocate_nvidia(const Request& request) {
    const std::size_t size = round_up(request.size, page_size);
    const HostBuffer whole = allocate_in_host(request.context, size);
    std::fill(whole.memory.begin(), whole.memory.end(), std::byte{0});
    auto storage = std::make_unique<NvidiaStorage>(whole.memory);
    Mem mem = front_of(whole.mem, request.access, request.size);
    return {std::move(mem), std::move(storage)};
}

} // namespace ocl
