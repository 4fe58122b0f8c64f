// SPDX-License-Identifier: MIT
#include "amd_gpus.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/pci.hpp>

#include <algorithm>

namespace ocl {

bool has_gpu(const cl::Context& context, const p2p::PciAddress& gpu) {
    return std::ranges::any_of(context.devices, [&](cl_device_id device) {
        return cl::Device{next, device}.is_at(gpu);
    });
}

bool is_integrated(const cl::Context& context) {
    const std::vector<p2p::Gpu> gpus = p2p::Gpu::list();
    return std::ranges::all_of(context.devices, [&](cl_device_id device) {
        return std::ranges::any_of(gpus, [&](const p2p::Gpu& gpu) {
            return cl::Device{next, device}.is_at(gpu.address) && gpu.integrated();
        });
    });
}

// Only amdgpu-dkms can map another device's BAR. It gives the GPU the physical address, which does
// not work if an IOMMU translates the GPU's accesses.
std::string why_rocm_cannot_reach_a_bar() {
    if (!p2p::detail::rocm_is_dkms())
        return "the in-tree amdgpu cannot map another device's BAR";
    for (const p2p::Gpu& gpu : p2p::Gpu::list()) {
        const std::string domain = p2p::detail::pci::iommu_type(gpu.address);
        if (p2p::detail::gpu_driver(gpu.driver).supports_rocm && !domain.empty() &&
            domain != "identity")
            return "an IOMMU translates the GPU's addresses; iommu=pt would allow direct writes";
    }
    return {};
}

} // namespace ocl
