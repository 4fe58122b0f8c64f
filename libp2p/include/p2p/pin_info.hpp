// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/address.hpp>
#include <p2p/error.hpp>

#include <optional>
#include <vector>

namespace p2p {

/// How VRAM is pinned. `automatic` tries ttm, then dmabuf, then amd_rdma.
enum class Route : std::uint32_t { automatic, amd_rdma, ttm, dmabuf };
enum class Placement : std::uint32_t { vram, host, window };
enum class Caching : std::uint32_t { cached, write_combined, uncached };

P2P_API std::string_view to_string(Route route);
P2P_API std::string_view to_string(Placement placement);
P2P_API std::string_view to_string(Caching caching);

/// What the kernel says of a pin.
struct PinInfo {
    std::uint32_t handle = 0; ///< names the pin to the card's driver
    std::uint64_t size = 0;
    std::vector<Segment> segments; ///< in the buffer's order; neighbours are merged
    Placement placement = Placement::vram;
    Route route = Route::automatic; ///< `automatic` unless the placement is VRAM
    Caching caching = Caching::write_combined;
    std::optional<PciAddress> gpu;
    Aperture aperture; ///< the BAR of `gpu` in which every segment was proven to lie
    bool marker = false;
    bool confined = false;     ///< this pin lets the peer reach only the pages asked for
    bool trusted_path = false; ///< Linux vouches for the path from the peer to the GPU
    Reason revoked = Reason::none;
    std::uint32_t pid = 0;
    std::uint32_t uid = 0;
};

} // namespace p2p
