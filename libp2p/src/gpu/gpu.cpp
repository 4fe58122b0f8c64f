// SPDX-License-Identifier: MIT
#include <p2p/gpu.hpp>

#include "gpu/amdgpu.hpp"
#include "pci.hpp"

#include <algorithm>
#include <cstdlib>

namespace p2p {

using namespace detail;

namespace {

/// The same choice as the kernel's proof makes.
Aperture aperture_of(const PciAddress& device, const std::string& driver) {
    const std::vector<Aperture> bars = pci::bars(device);
    if (driver == "amdgpu" || driver == "qxl")
        return bars.front();
    return *std::max_element(bars.begin(), bars.end(),
                             [](const auto& a, const auto& b) { return a.size < b.size; });
}

std::optional<Gpu> probe(const PciAddress& device) {
    const std::string driver = pci::driver(device);
    // Dumb buffers exist only on the primary node.
    const std::string node = pci::drm_node(device, driver == "amdgpu" ? "renderD" : "card");
    if (node.empty())
        return std::nullopt;
    return Gpu{device, driver, node, aperture_of(device, driver)};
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
    if (const char* named = secure_getenv("GPUP2P_GPU"); named != nullptr && *named != '\0')
        return find(named);
    const auto card = PciAddress::parse(peer.name());
    if (!card)
        throw Error(Reason::unsupported, "the software peer reaches no GPU", "use host memory");
    const std::vector<Gpu> gpus = list();
    if (gpus.empty())
        throw Error(Reason::no_gpu, "no GPU with a DRM driver was found", "load the GPU's driver");
    // Often an integrated GPU is the nearer one: a Radeon has a switch of its own.
    const auto rank = [&](const Gpu& gpu) {
        return std::tuple(gpu.driver != "amdgpu", gpu.integrated(),
                          pci::distance(*card, gpu.address));
    };
    return *std::min_element(gpus.begin(), gpus.end(),
                             [&](const Gpu& a, const Gpu& b) { return rank(a) < rank(b); });
}

} // namespace p2p
