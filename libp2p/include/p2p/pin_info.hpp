// SPDX-License-Identifier: MIT
/// @file
/// The description of a pin.
#pragma once

#include <p2p/address.hpp>
#include <p2p/error.hpp>

#include <optional>
#include <vector>

namespace p2p {

/// A route, which makes a GPU's driver keep a buffer in VRAM. `automatic` tries `ttm`,
/// then `dmabuf`, and then `amd_rdma`. docs/platform.md describes each one.
enum class Route : std::uint32_t { automatic, amd_rdma, ttm, dmabuf };

/// Where a pin's memory is: in a GPU's VRAM, in system RAM, or in the card's own BAR.
enum class Placement : std::uint32_t { vram, host, window };

/// How the CPU caches its mapping of a pin.
enum class Caching : std::uint32_t { cached, write_combined, uncached };

/// Returns `auto`, `amd_rdma`, `ttm` or `dmabuf`.
P2P_API std::string_view to_string(Route route);

/// Returns `vram`, `host` or `window`.
P2P_API std::string_view to_string(Placement placement);

/// Returns `cached`, `write-combined` or `uncached`.
P2P_API std::string_view to_string(Caching caching);

/// What the Linux module reports about a pin.
struct PinInfo {
    /// The number by which the card's driver can look up the pin.
    std::uint32_t handle = 0;
    /// The size in bytes.
    std::uint64_t size = 0;
    /// The bus addresses, in the order of the buffer. Adjacent ranges are merged.
    std::vector<Segment> segments;
    /// Where the memory is.
    Placement placement = Placement::vram;
    /// The route that pinned the memory. It is `automatic` unless the memory is VRAM.
    Route route = Route::automatic;
    /// How the CPU caches its mapping.
    Caching caching = Caching::write_combined;
    /// The GPU, if the memory is VRAM.
    std::optional<PciAddress> gpu;
    /// The BAR of `gpu` in which the placement check found every segment.
    Aperture aperture;
    /// Whether the pin is a marker's page.
    bool marker = false;
    /// Whether the pin is IOMMU-isolated, so that it lets the card reach only the requested pages.
    bool confined = false;
    /// Whether Linux's P2PDMA code allows the path from the card to the GPU.
    bool trusted_path = false;
    /// Why the pin was revoked, or `none`.
    Reason revoked = Reason::none;
    /// The process that created the pin, or 0 if it has exited.
    std::uint32_t pid = 0;
    /// The user who created the pin.
    std::uint32_t uid = 0;
};

} // namespace p2p
