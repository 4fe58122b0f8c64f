// SPDX-License-Identifier: MIT
#include "amd_gpus.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/gpu_drivers.hpp>

#include <algorithm>
#include <array>
#include <fstream>

namespace ocl {

namespace {

std::string first_line(const std::string& path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
}

/// The function number is not compared, because ROCm may report a partition number in its place.
bool is_at(cl_device_id device, const p2p::PciAddress& gpu) {
    constexpr cl_device_info topology_amd = 0x4037;
    const auto place =
        query<std::array<std::uint8_t, 24>>(next.clGetDeviceInfo, device, topology_amd);
    return place[21] == gpu.bus && place[22] == gpu.device;
}

} // namespace

bool has_gpu(cl_context context, const p2p::PciAddress& gpu) {
    return std::ranges::any_of(devices_of(context),
                               [&](cl_device_id device) { return is_at(device, gpu); });
}

bool is_integrated(cl_context context) {
    const std::vector<p2p::Gpu> gpus = p2p::Gpu::list();
    return std::ranges::all_of(devices_of(context), [&](cl_device_id device) {
        return std::ranges::any_of(gpus, [&](const p2p::Gpu& gpu) {
            return is_at(device, gpu.address) && gpu.integrated();
        });
    });
}

bool amdgpu_is_dkms() {
    const std::string module(p2p::detail::rocm_driver.module);
    return first_line("/sys/module/" + module + "/taint").find('O') != std::string::npos;
}

// Only amdgpu-dkms can map another device's BAR. It gives the GPU the physical address, which does
// not work if an IOMMU translates the GPU's accesses.
std::string why_rocm_cannot_reach_a_bar() {
    if (!amdgpu_is_dkms())
        return "the in-tree amdgpu cannot map another device's BAR";
    for (const p2p::Gpu& gpu : p2p::Gpu::list()) {
        const std::string domain =
            first_line("/sys/bus/pci/devices/" + to_string(gpu.address) + "/iommu_group/type");
        if (p2p::detail::gpu_driver(gpu.driver).supports_rocm && !domain.empty() &&
            domain != "identity")
            return "an IOMMU translates the GPU's addresses; iommu=pt would allow direct writes";
    }
    return {};
}

} // namespace ocl
