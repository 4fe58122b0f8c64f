// SPDX-License-Identifier: MIT
// What user space knows about each GPU driver. To support another driver, add a row to the table.
// The kernel module has its own table, whose VRAM BAR and ttm columns must agree with this one.
#pragma once

#include <p2p/address.hpp>
#include <p2p/internal/files.hpp>

#include <algorithm>
#include <array>

namespace p2p::detail {

/// The ioctls with which libp2p allocates a driver's buffers and queries its device.
enum class DrmApi {
    dumb_buffers, ///< the generic ioctls that display drivers provide
    amdgpu,       ///< the ioctls of <amdgpu_drm.h>
};

/// What a card gets when the dmabuf route pins one of the driver's buffers.
enum class DmabufExport {
    unknown,
    no_vram,        ///< never VRAM
    bars,           ///< a range of one of the device's BARs, from Linux 6.19
    vram_if_recent, ///< VRAM on recent kernels; older ones move the buffer to system RAM
};

/// The default values describe a driver that is not in the table.
struct GpuDriver {
    /// The name of the PCI driver in sysfs.
    std::string_view name;
    /// The name of its kernel module.
    std::string_view module;
    /// A PCI vendor whose GPUs normally use this driver. doctor looks a driver up by vendor if
    /// a dump does not say which one is bound.
    std::optional<std::uint16_t> vendor;
    /// The BAR that maps VRAM. If this is empty, the largest BAR is used.
    std::optional<unsigned> vram_bar;
    DrmApi api = DrmApi::dumb_buffers;
    /// Whether the buffers that libp2p allocates are filled with zeros.
    bool clears_buffers = false;
    /// Whether ROCm runs on this driver, which the amd_rdma route requires.
    bool supports_rocm = false;
    /// Whether the ttm route accepts the buffers of the in-tree version of this driver.
    bool supports_ttm = false;
    DmabufExport dmabuf = DmabufExport::unknown;

    /// The start of the name of the device file in /dev/dri through which buffers are allocated.
    /// Dumb buffers can be created only on the primary node.
    [[nodiscard]] constexpr const char* node_prefix() const {
        return api == DrmApi::dumb_buffers ? "card" : "renderD";
    }
};

inline constexpr std::array gpu_drivers = {
    GpuDriver{.name = "amdgpu",
              .module = "amdgpu",
              .vendor = 0x1002,
              .vram_bar = 0,
              .api = DrmApi::amdgpu,
              .clears_buffers = true,
              .supports_rocm = true,
              .supports_ttm = true,
              .dmabuf = DmabufExport::vram_if_recent},
    GpuDriver{.name = "qxl",
              .module = "qxl",
              .vram_bar = 0,
              .supports_ttm = true,
              .dmabuf = DmabufExport::no_vram},
    GpuDriver{.name = "bochs-drm", .module = "bochs", .dmabuf = DmabufExport::no_vram},
    GpuDriver{.name = "vfio-pci", .module = "vfio_pci", .dmabuf = DmabufExport::bars},
};

/// Returns the first row whose `column` equals `value`, or the defaults if there is none.
template <typename Column, typename Value>
constexpr GpuDriver find_gpu_driver(Column GpuDriver::*column, const Value& value) {
    const auto* found = std::find_if(gpu_drivers.begin(), gpu_drivers.end(),
                                     [&](auto& row) { return row.*column == value; });
    return found != gpu_drivers.end() ? *found : GpuDriver{};
}

constexpr GpuDriver gpu_driver(std::string_view name) {
    return find_gpu_driver(&GpuDriver::name, name);
}

constexpr GpuDriver gpu_driver_of_vendor(std::uint16_t vendor) {
    return find_gpu_driver(&GpuDriver::vendor, vendor);
}

/// The driver that ROCm runs on, for questions about ROCm that involve no particular GPU.
inline constexpr GpuDriver rocm_driver = find_gpu_driver(&GpuDriver::supports_rocm, true);

/// Returns whether that driver is AMD's own build, amdgpu-dkms, and not the Linux kernel's.
inline bool rocm_is_dkms() {
    return contains(contents(fs::path("/sys/module") / rocm_driver.module / "taint"), "O");
}

/// Chooses the BAR that maps VRAM, by the same rule as the kernel module's placement check: the BAR
/// numbered `vram_bar` if `bars` contains it, and otherwise the first of the largest. Returns null
/// if `bars` is empty.
template <typename Bars, typename Index, typename Size>
const typename Bars::value_type* find_vram_bar(const Bars& bars, std::optional<unsigned> vram_bar,
                                               Index index_of, Size size_of) {
    const typename Bars::value_type* largest = nullptr;
    for (const auto& bar : bars) {
        if (std::invoke(index_of, bar) == vram_bar)
            return &bar;
        if (largest == nullptr || std::invoke(size_of, bar) > std::invoke(size_of, *largest))
            largest = &bar;
    }
    return largest;
}

/// How well a GPU suits a card, from the most to the least. Gpu::nearest() and doctor both use
/// this.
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
