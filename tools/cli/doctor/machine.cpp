// SPDX-License-Identifier: MIT
#include "machine.hpp"

#include "gpu_drivers.hpp"

#include <algorithm>
#include <pci/header.h>

namespace doctor {

using p2p::detail::gpu_driver;
using p2p::detail::gpu_driver_of_vendor;

double LinkRate::gigatransfers() const {
    return generation <= 2 ? 2.5 * generation : static_cast<double>(1U << generation);
}

double LinkRate::ceiling(unsigned payload) const {
    // A write with a 64-bit address has 16 bytes of header, and 8 of framing, sequence and CRC.
    constexpr double overhead = 24;
    const double coding = generation <= 2 ? 8.0 / 10 : generation <= 5 ? 128.0 / 130 : 242.0 / 256;
    return gigatransfers() * coding * width / 8 * payload / (payload + overhead);
}

bool Function::is_gpu() const {
    // AMD's Instinct cards have no display, and use the PCI class for processing accelerators.
    return device_class >> 8U == PCI_BASE_CLASS_DISPLAY || (is_amd() && device_class == 0x1200) ||
           !gpu_node.empty();
}

bool Function::is_amd() const {
    return gpu_driver(driver).supports_rocm || gpu_driver_of_vendor(vendor).supports_rocm;
}

const Bar* Function::aperture() const {
    // A dump names no driver, so fall back on the driver that this vendor's GPUs normally use.
    std::optional<unsigned> vram_bar = gpu_driver(driver).vram_bar;
    if (!vram_bar)
        vram_bar = gpu_driver_of_vendor(vendor).vram_bar;
    // A dump may not show the sizes. In that case a prefetchable BAR is the best guess.
    const auto size_of = [](const Bar& bar) { return std::pair(bar.size, bar.prefetchable); };
    return p2p::detail::find_vram_bar(bars, vram_bar, &Bar::index, size_of);
}

Module System::module(std::string_view name) const {
    const auto found = modules.find(std::string(name));
    return found == modules.end() ? Module{} : found->second;
}

const Function* Machine::find(const p2p::PciAddress& address) const {
    const auto found = std::find_if(functions.begin(), functions.end(),
                                    [&](const Function& each) { return each.address == address; });
    return found == functions.end() ? nullptr : &*found;
}

const Function* Machine::parent(const Function& function) const {
    const p2p::PciAddress& child = function.address;
    // A parent is on a lower bus, so no input can make a chain of parents loop.
    for (const Function& bridge : functions)
        if (bridge.secondary_bus == child.bus && bridge.address.domain == child.domain &&
            bridge.address.bus < child.bus)
            return &bridge;
    return nullptr;
}

} // namespace doctor
