// SPDX-License-Identifier: MIT
#include "runtime/memory.hpp"

#include "link/software/bus.hpp"

#include <p2p/copy.hpp>

#include <algorithm>

namespace p2p::detail {

using software::Bus;

StreamAllocator::StreamAllocator(const Peer& peer, Runtime& runtime, StreamMemory memory)
    : peer_(peer), runtime_(runtime),
      memory_(is_software(peer) && memory == StreamMemory::vram ? StreamMemory::host : memory) {
    if (memory == StreamMemory::mirrored && !is_software(peer))
        throw Error(Reason::unsupported, "mirrored memory needs the software peer",
                    "use VRAM or host memory");
}

Shared<Pin> StreamAllocator::in_host(std::uint64_t size, bool marker) const {
    Link& link = Access::link(peer_);
    if (!is_software(peer_)) {
        Pin pin =
            Access::pin(link.allocate_host(Caching::cached, {.size = size, .marker = marker}));
        GpuMemory view = runtime_.share(pin);
        return {std::move(pin), std::move(view)};
    }
    // NVIDIA's OpenCL works in place only on memory that it has allocated itself.
    const GpuMemory memory = runtime_.allocate_host(size);
    std::ranges::fill(memory.host, std::byte{0});
    Pin pin = Access::pin(link.borrow(memory.host.first(size), marker));
    Access::object(pin).backing = memory.handle;
    return {std::move(pin), memory};
}

Shared<Pin> StreamAllocator::slot(std::uint64_t size) const {
    size = round_up(size, page_size);
    if (memory_ == StreamMemory::vram)
        return runtime_.pin_slot(peer_, size);
    Shared<Pin> slot = in_host(size, false);
    if (memory_ == StreamMemory::mirrored) {
        const std::span<std::byte> host = slot.gpu.host;
        slot.gpu = runtime_.allocate_device(size);
        runtime_.copy_aside(slot.gpu.address, host, true);
        const auto mirror = [runtime = runtime_.shared_from_this(), device = slot.gpu,
                             host](std::span<std::byte> part, bool to_gpu) {
            runtime->copy_aside(device.address + std::uint64_t(part.data() - host.data()), part,
                                to_gpu);
        };
        Bus::instance().with({slot.card.address(), size},
                             [&](const auto& region, auto) { region->mirror = mirror; });
    }
    return slot;
}

Shared<Marker> StreamAllocator::marker(std::uint64_t start, bool polled) const {
    if (memory_ == StreamMemory::vram)
        return runtime_.pin_marker(peer_, start, polled);
    Shared<Pin> page = in_host(page_size, true);
    return {Access::marker(std::move(page.card), start), std::move(page.gpu)};
}

Shared<Pin> StreamAllocator::credit() const {
    try {
        return in_host(page_size, false);
    } catch (const Error&) {
        return {Pin::host(peer_, page_size), {}};
    }
}

void write_as_card(const Pin& slot, std::span<const std::byte> bytes) {
    if (Access::object(slot).in_kernel())
        return copy_to_mapping(slot.map(), bytes);
    Bus::instance().write({slot.address(), bytes.size()},
                          [&](std::span<std::byte> to) { copy_to_mapping(to, bytes); });
}

} // namespace p2p::detail
