// SPDX-License-Identifier: MIT
#include "machine.hpp"

#include <algorithm>
#include <pci/header.h>

namespace doctor {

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
    // AMD's Instinct cards have no display, and call themselves accelerators.
    return device_class >> 8U == PCI_BASE_CLASS_DISPLAY || (is_amd() && device_class == 0x1200) ||
           !gpu_node.empty();
}

const Bar* Function::aperture() const {
    // As the kernel's proof picks it: BAR 0 for these drivers, and otherwise the largest.
    const Bar* best = nullptr;
    for (const Bar& bar : bars) {
        if (bar.index == 0 && (is_amd() || driver == "qxl"))
            return &bar;
        if (!best ||
            std::pair(bar.size, bar.prefetchable) > std::pair(best->size, best->prefetchable))
            best = &bar;
    }
    return best;
}

Module System::module(const std::string& name) const {
    const auto found = modules.find(name);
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
