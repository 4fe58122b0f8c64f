// SPDX-License-Identifier: MIT
#include "machine.hpp"

#include <pci/header.h>

namespace inventory {

namespace {

/// If no driver is known, this is the one that the vendor's GPUs normally use.
p2p::detail::GpuDriver driver_of(const Function& gpu) {
    return gpu.driver.empty() ? p2p::detail::gpu_driver_of_vendor(gpu.vendor)
                              : p2p::detail::gpu_driver(gpu.driver);
}

} // namespace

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
    return device_class >> 8U == PCI_BASE_CLASS_DISPLAY ||
           (vendor == ati && device_class == 0x1200) || !gpu_node.empty();
}

bool Function::is_amd() const { return driver_of(*this).supports_rocm; }

p2p::detail::GpuKind Function::gpu_kind() const {
    return p2p::detail::kind_of({address, vendor, device, is_amd(), is_apu});
}

bool Function::is(std::uint16_t maker, std::initializer_list<int> devices) const {
    return vendor == maker && device_known && has(devices, device);
}

bool Function::mentions(std::string_view words) const {
    return contains(heading, words) || contains(lower_case(name), words);
}

const Bar* Function::aperture() const {
    // A dump may not show the sizes. In that case a prefetchable BAR is the best guess.
    const auto size_of = [](const Bar& bar) { return std::pair(bar.size, bar.prefetchable); };
    return p2p::detail::find_vram_bar(bars, driver_of(*this).vram_bar, &Bar::index, size_of);
}

Module System::module(std::string_view name) const {
    const auto found = modules.find(std::string(name));
    return found == modules.end() ? Module{} : found->second;
}

const Function* Machine::find(const p2p::PciAddress& address) const {
    const auto found = std::ranges::lower_bound(functions, address, {}, &Function::address);
    return found == functions.end() || found->address != address ? nullptr : &*found;
}

const Function* Machine::parent(const Function& function) const {
    return function.above ? find(*function.above) : nullptr;
}

std::string name_of(const Function& function) { return to_string(function.address); }

std::string id_of(const Function& function) {
    std::array<char, 16> text{};
    std::snprintf(text.data(), text.size(), "%04x:%04x", function.vendor, function.device);
    return function.device_known ? text.data() : std::string(text.data(), 5) + "????";
}

Chain select(const Machine& machine, std::string_view selector, const std::string& option) {
    const std::string id = lower_case(selector);
    const auto address = p2p::PciAddress::parse(selector);
    if (!address && (id.size() != 9 || id[4] != ':' ||
                     id.find_first_not_of("0123456789abcdef:") != std::string::npos))
        throw UsageError(option + " names no PCI device: give an address such as 03:00.0, or " +
                         "vendor:device such as 10ee:9038");
    Chain found = machine.functions_that([&](const Function& each) {
        return address ? each.address == *address : id_of(each) == id;
    });
    if (found.empty() && machine.system)
        throw UsageError("this machine has no " + id + ": `lspci -nn` lists its devices");
    if (found.empty())
        throw UsageError("the dump has no " + id + ": check " + option +
                         ", or if the dump is cut short or shows no IDs, run `" + dump_command +
                         "`");
    if (found.front()->secondary_bus)
        throw UsageError(id + " is a bridge: give " + option + " the card behind it");
    return found;
}

} // namespace inventory
