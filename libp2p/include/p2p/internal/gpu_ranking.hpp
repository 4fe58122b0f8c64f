// SPDX-License-Identifier: MIT
// Which GPU suits a card best. Gpu::nearest() and doctor both choose by this order.
#pragma once

#include <p2p/address.hpp>

#include <algorithm>
#include <array>

namespace p2p::detail {

/// From the most to the least suitable.
enum class GpuKind {
    amd,
    other,
    integrated,   ///< its memory is system RAM
    display_only, ///< a management controller's display, or an emulated one
};

struct GpuTraits {
    PciAddress address;
    std::uint16_t vendor = 0;
    std::uint16_t device = 0;
    bool runs_rocm = false;
    bool is_apu = false;
};

inline GpuKind kind_of(const GpuTraits& gpu) {
    constexpr std::array display_vendors = {
        0x1a03, 0x102b, 0x19e5, 0x18ca, 0x126f,         // ASPEED, Matrox, Huawei, XGI, SMI
        0x1234, 0x1b36, 0x1af4, 0x1013,                 // QEMU's
        0x15ad, 0x1414, 0x80ee, 0x5853, 0x1ab8, 0x1d0f, // other hypervisors'
        0x1ae0};
    constexpr std::uint16_t ati = 0x1002;
    constexpr std::uint16_t intel = 0x8086;
    if (gpu.vendor == ati && (gpu.device == 0x515e || gpu.device == 0x4752)) // ES1000, Rage XL
        return GpuKind::display_only;
    if (gpu.is_apu || (gpu.vendor == intel && gpu.address == PciAddress{0, 0, 2, 0}))
        return GpuKind::integrated;
    if (gpu.runs_rocm)
        return GpuKind::amd;
    return std::ranges::count(display_vendors, gpu.vendor) != 0 ? GpuKind::display_only
                                                                : GpuKind::other;
}

/// The least is the best. Distance comes last, because a Radeon card contains a PCIe switch of its
/// own, and so is often further away than an integrated GPU.
struct GpuRank {
    bool lacks_device_file = false; ///< as in a container that was given another GPU
    GpuKind kind = GpuKind::amd;
    bool on_another_node = false; ///< than the card's NUMA node
    std::size_t distance = 0;     ///< in steps through the tree of root buses and bridges

    auto operator<=>(const GpuRank&) const = default;
};

/// A node of -1 is unknown.
inline bool different_nodes(int a, int b) { return a >= 0 && b >= 0 && a != b; }

} // namespace p2p::detail
