// SPDX-License-Identifier: MIT
// The address space that the software peer's pins and SoftwareCard share.
#pragma once

#include "software/region.hpp"

#include <map>
#include <shared_mutex>

namespace p2p::detail::software {

inline constexpr std::string_view name = "software";

std::shared_ptr<Link> open();

class Bus {
public:
    /// One for the process. Never destroyed, as a card's thread may outlive main().
    static Bus& instance();

    /// Gives `borrowed`, or else new zeroed memory, an address that no earlier region had.
    std::shared_ptr<Region> add(PinInfo info, std::byte* borrowed = nullptr);
    /// Returns once no access to the region is under way.
    void remove(const Region& region);

    /// Calls `access(region, bytes)` with the range, which stays on the bus meanwhile.
    template <typename Function>
    auto with(Segment range, Function access) {
        const std::shared_lock lock(mutex_);
        const std::shared_ptr<Region>& region = find(range);
        return access(region, region->bytes(range));
    }

    std::vector<PinInfo> list(Placement placement);
    void revoke_pins(Reason reason);

private:
    const std::shared_ptr<Region>& find(Segment range) const;

    std::shared_mutex mutex_;
    std::map<BusAddress, std::shared_ptr<Region>> regions_;
    /// Above 4 GiB, so that code which drops an address's upper half fails here as on hardware.
    BusAddress next_address_{std::uint64_t{1} << 36U};
    std::uint32_t next_handle_ = 1;
};

} // namespace p2p::detail::software
