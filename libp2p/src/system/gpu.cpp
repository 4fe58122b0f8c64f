// SPDX-License-Identifier: MIT
#include "system/amdgpu.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/files.hpp>
#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/pci.hpp>

#include <algorithm>

namespace p2p {

using namespace detail;

namespace {

std::optional<Gpu> probe(const PciAddress& device) {
    const std::string name = pci::driver(device);
    const GpuDriver driver = gpu_driver(name);
    const std::string node = pci::drm_node(device, driver.node_prefix());
    if (node.empty())
        return std::nullopt;
    const std::vector<pci::Resource> bars = pci::bars(device);
    const Aperture* bar = find_vram_bar(bars, driver.vram_bar, &Aperture::bar, &Aperture::size);
    return Gpu{device, name, node, bar != nullptr ? *bar : Aperture{}};
}

GpuRank rank(const PciAddress& card, const Gpu& gpu) {
    return {.lacks_device_file = !present(gpu.node),
            .kind = kind_of({.address = gpu.address,
                             .vendor = pci::read_id(gpu.address, "vendor"),
                             .device = pci::read_id(gpu.address, "device"),
                             .runs_rocm = gpu_driver(gpu.driver).supports_rocm,
                             .is_apu = gpu.integrated()}),
            .on_another_node = different_nodes(pci::numa_node(card), pci::numa_node(gpu.address)),
            .distance = pci::distance(card, gpu.address)};
}

} // namespace

std::vector<Gpu> Gpu::list() {
    std::vector<Gpu> gpus;
    for (const PciAddress& device : pci::devices()) {
        if (auto gpu = probe(device))
            gpus.push_back(std::move(*gpu));
    }
    return gpus;
}

Gpu Gpu::find(std::string_view selector) {
    const PciAddress device = pci::only(pci::match(selector), "devices " + std::string(selector));
    if (auto gpu = probe(device))
        return *gpu;
    throw Error(Reason::no_gpu, to_string(device) + " is not a GPU with a DRM driver");
}

bool Gpu::integrated() const { return amdgpu::is_integrated(address); }

Gpu Gpu::nearest(const Peer& peer) {
    const auto card = PciAddress::parse(peer.name());
    if (!card)
        return {.driver = peer.name()};
    if (const std::string named = setting("GPUP2P_GPU"); !named.empty())
        return find(named);
    const std::vector<Gpu> gpus = list();
    if (gpus.empty())
        throw Error(Reason::no_gpu, "no GPU with a DRM driver was found", "load the GPU's driver");
    return std::ranges::min(gpus, {}, [&](const Gpu& gpu) { return rank(*card, gpu); });
}

} // namespace p2p
