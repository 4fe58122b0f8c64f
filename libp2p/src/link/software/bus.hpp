// SPDX-License-Identifier: MIT
// The simulated bus address space of the software peer, which its pins and SoftwareCard share.
#pragma once

#include "link/software/region.hpp"

#include <map>
#include <shared_mutex>

namespace p2p::detail::software {

inline constexpr std::string_view name = "software";

std::shared_ptr<Link> open();

class Bus {
public:
    /// Returns the process's only bus. It is never destroyed, because a card's thread may outlive
    /// main().
    static Bus& instance();

    /// Adds a region at an address that has never been used before. The region uses the memory at
    /// `borrowed`, or new zeroed memory if that is null.
    std::shared_ptr<Region> add(PinInfo info, std::byte* borrowed = nullptr);
    /// Removes the region, after waiting for any access that is in progress.
    void remove(const Region& region);

    /// Calls `access(region, bytes)` for the range. The region cannot be removed during the call.
    template <typename Function>
    auto with(Segment range, Function access) {
        const std::shared_lock lock(mutex_);
        const std::shared_ptr<Region>& region = find(range);
        return access(region, region->bytes(range));
    }

    /// Calls `fill(bytes)` for the range, as a DMA write.
    template <typename Function>
    void write(Segment range, Function fill) {
        with(range, [&](const auto& region, std::span<std::byte> bytes) {
            fill(bytes);
            if (region->mirror)
                region->mirror(bytes, true);
        });
    }
    // These three are described in SoftwareCard.
    void read(BusAddress from, std::span<std::byte> data);
    void signal(BusAddress marker, std::uint32_t value);
    std::uint32_t load(BusAddress word);

    std::vector<PinInfo> list(Placement placement);
    void revoke_pins(Reason reason);

    /// The number of SoftwareCard objects. While there is one, the program plays the card itself.
    std::atomic<unsigned> cards = 0;

private:
    const std::shared_ptr<Region>& find(Segment range) const;

    std::shared_mutex mutex_;
    std::map<BusAddress, std::shared_ptr<Region>> regions_;
    /// Addresses start above 4 GiB, so that code which truncates them to 32 bits fails here as it
    /// would on hardware.
    BusAddress next_address_{std::uint64_t{1} << 36U};
    std::uint32_t next_handle_ = 1;
};

} // namespace p2p::detail::software
