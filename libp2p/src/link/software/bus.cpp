// SPDX-License-Identifier: MIT
#include "link/software/bus.hpp"

namespace p2p::detail::software {

namespace {

std::atomic_ref<std::uint32_t> word_at(BusAddress address, std::span<std::byte> bytes) {
    if (address.value % sizeof(std::uint32_t) != 0)
        throw Error(Reason::bad_range, to_string(address) + " is not the address of a 32-bit word",
                    "align it to 4 bytes");
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(bytes.data()));
}

// Installs the handlers before any thread can fork.
[[maybe_unused]] const Bus& installed = bus();

} // namespace

// fork() must not copy the map while it is being changed. It may well copy an access, such as that
// of a thread which is filling a frame, and which does not exist in the child.
Bus::Bus() {
    ::pthread_atfork([] { bus().mutex_.lock(); }, [] { bus().mutex_.unlock(); },
                     [] {
                         for (const auto& [address, region] : bus().regions_)
                             region->accesses_ = 0;
                         bus().mutex_.unlock();
                     });
}

std::shared_ptr<Region> Bus::add(PinInfo info, std::byte* borrowed) {
    std::shared_ptr<Region> region; // its destructor takes the lock
    const std::scoped_lock lock(mutex_);
    info.handle = next_handle_++;
    info.segments = {{next_address_, info.size}};
    region = std::make_shared<Region>(info, borrowed);
    regions_.emplace(next_address_, region.get());
    // Leave a one-page gap, so that an overrun fails instead of writing into the next region.
    next_address_ = next_address_ + round_up(info.size, page_size) + page_size;
    return region;
}

void Bus::remove(const Region& region) {
    {
        const std::scoped_lock lock(mutex_);
        regions_.erase(region.info.segments.front().address);
    }
    wait_for_accesses(region);
}

void Bus::wait_for_accesses(const Region& region) {
    while (region.accesses_ != 0) {
        const NoCancel no_cancel;
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
}

Region* Bus::begin_access(Segment range) {
    const std::scoped_lock lock(mutex_);
    if (auto at = regions_.upper_bound(range.address); at != regions_.begin()) {
        const auto& [start, region] = *--at;
        const std::uint64_t offset = range.address.value - start.value;
        if (offset <= region->info.size && range.size <= region->info.size - offset) {
            ++region->accesses_;
            return region;
        }
    }
    throw Error(Reason::bad_range,
                "the software peer has no memory that covers " + format_size(range.size) + " at " +
                    to_string(range.address),
                "use the addresses of a live pin or window");
}

void Bus::signal(BusAddress marker, std::uint32_t value) {
    with({marker, sizeof value}, [&](const auto& region, auto bytes) {
        word_at(marker, bytes).store(value);
        region->wake();
    });
}

std::uint32_t Bus::load(BusAddress word) {
    return with({word, sizeof(std::uint32_t)}, [&](const auto&, auto bytes) {
        return word_at(word, bytes).load(std::memory_order_acquire);
    });
}

std::vector<PinInfo> Bus::list(Placement placement) {
    const std::scoped_lock lock(mutex_);
    std::vector<PinInfo> all;
    for (const auto& [address, region] : regions_) {
        if (region->info.placement == placement)
            all.push_back(region->info);
    }
    return all;
}

void Bus::revoke_pins(Reason reason) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(regions_, [&](const auto& entry) {
        if (entry.second->info.placement == Placement::window)
            return false;
        wait_for_accesses(*entry.second);
        entry.second->revoke(reason);
        return true;
    });
}

} // namespace p2p::detail::software
