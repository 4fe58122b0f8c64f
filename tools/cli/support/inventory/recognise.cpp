// SPDX-License-Identifier: MIT
// Works out what each function is from its place in the tree. IDs and names are used only where the
// place does not tell, so that parts which are newer than this file are recognised too.
#include "machine.hpp"

#include <pci/header.h>

namespace inventory {
namespace {

unsigned routing_id(const p2p::PciAddress& address) {
    return unsigned{address.bus} << 8U | unsigned{address.device} << 3U | address.function;
}

void link_parents(Machine& machine) {
    std::map<std::pair<std::uint32_t, std::uint8_t>, p2p::PciAddress> bridges;
    for (Function& function : machine.functions) {
        const p2p::PciAddress& address = function.address;
        const auto bridge = bridges.find({address.domain, address.bus});
        function.above = bridge != bridges.end() ? std::optional(bridge->second) : std::nullopt;
        // A parent is on a lower bus, so no input can make a chain of parents loop.
        if (function.secondary_bus > address.bus)
            bridges.try_emplace({address.domain, function.secondary_bus.value()}, address);
    }
}

/// A virtual function's registers hold no IDs, BARs, link state or payload size.
void inherit(Function& function, const Function& physical) {
    function.is_virtual = true;
    function.physical = physical.address;
    function.above = physical.above;
    function.express = physical.express;
    function.complete = function.complete && physical.complete;
    if (physical.virtual_functions.count != 0) {
        function.vendor = physical.vendor;
        function.device = physical.virtual_functions.device;
        function.device_known = true;
    }
}

void link_virtual_functions(Machine& machine) {
    const Function* last_physical = nullptr;
    for (auto at = machine.functions.begin(); at != machine.functions.end(); ++at) {
        Function& function = *at;
        // This is how a virtual function looks in text, where lspci shows Linux's IDs.
        const bool linkless = function.complete && function.is_type(PCI_EXP_TYPE_ENDPOINT) &&
                              function.express.value().link.width == 0;
        function.is_virtual = function.is_virtual || (linkless && function.lost_bars);
        if (function.is_virtual) {
            if (!function.physical && last_physical && last_physical->above == function.above)
                inherit(function, *last_physical);
            function.lost_bars = false;
            function.decodes_memory = function.bars_confirmed = true;
            continue;
        }
        last_physical = &function;
        const auto [count, offset, stride, device] = function.virtual_functions;
        const unsigned first = routing_id(function.address) + offset;
        const unsigned step = std::max<unsigned>(stride, 1);
        for (auto other = at + 1; count != 0 && other != machine.functions.end(); ++other) {
            const unsigned id = routing_id(other->address);
            if (other->address.domain != function.address.domain ||
                (id >= first && (id - first) / step >= count))
                break;
            if (id >= first && (id - first) % step == 0)
                inherit(*other, function);
        }
    }
}

std::string hypervisor_of(const Function& function) {
    static const std::map<std::uint16_t, std::string> makers = {{0x1b36, "QEMU"},
                                                                {0x15ad, "VMware"},
                                                                {0x80ee, "VirtualBox"},
                                                                {0x5853, "Xen"},
                                                                {0x1ab8, "Parallels"}};
    if (function.emulated || makers.contains(function.vendor))
        return function.emulated ? "QEMU" : makers.at(function.vendor);
    // Hyper-V gives each device a domain of its own, with no bridge.
    const bool alone =
        function.address.domain != 0 && routing_id(function.address) == 0 &&
        (function.is_type(PCI_EXP_TYPE_ENDPOINT) || function.is_type(PCI_EXP_TYPE_LEG_END)) &&
        function.device_class >> 8U != PCI_BASE_CLASS_BRIDGE;
    if (alone || (function.vendor == 0x1414 && function.is_gpu()))
        return "Hyper-V";
    return {};
}

/// Every Zen CPU has the bridges to its own USB, SATA, audio, crypto, DMA and graphics here.
bool is_internal_bridge(const Function& bridge) {
    const p2p::PciAddress& address = bridge.address;
    return bridge.vendor == amd && !bridge.above &&
           (((address.device == 7 || address.device == 8) && address.function != 0) ||
            bridge.mentions("internal pcie"));
}

/// AMD's GPUs since Vega have a switch with one port on their die. So have AMD's chipsets, with
/// more ports, of which a partial dump may show only one.
bool is_radeon_switch(const Function& upstream, const Function& port) {
    const unsigned family = upstream.device >> 8U;
    const bool chipset = upstream.device_known
                             ? family == 0x43 || family == 0x57
                             : upstream.mentions("chipset") || upstream.mentions("matisse");
    return upstream.above && upstream.vendor == port.vendor &&
           routing_id(port.address) % 256 == 0 &&
           (upstream.vendor == ati || (upstream.vendor == amd && !chipset));
}

bool is_thunderbolt(const Function& bridge) {
    return bridge.mentions("thunderbolt") || bridge.mentions("usb4") ||
           bridge.is(intel, {0x5780, 0x5786}) || bridge.is(amd, {0x14cd, 0x14ef, 0x150a}) ||
           bridge.is(0x1b21, {0x2421, 0x2423, 0x2461, 0x2463, 0x2464});
}

/// Returns whether the link between the two is no wire, but a tunnel through Thunderbolt or USB4.
bool is_tunnel(const Function& port, const Function& below) {
    if (port.is_type(PCI_EXP_TYPE_ROOT_PORT) && is_thunderbolt(port))
        return true;
    if (!below.is_type(PCI_EXP_TYPE_UPSTREAM) || !port.express)
        return false;
    const bool nominal = port.express->best_link.generation == 1;
    const LinkRate& link = below.express.value().link;
    // An enclosure's Thunderbolt chip has a real link to its card, which may start with a switch.
    if (is_thunderbolt(port))
        return nominal || is_thunderbolt(below);
    // The two ends of a real link agree on its width.
    return nominal && link.generation == 1 &&
           (is_thunderbolt(below) || link.width != port.express->link.width);
}

void place(const Machine& machine, Function& function) {
    const Function* port = machine.parent(function);
    const Function* upstream = port ? machine.parent(*port) : nullptr;
    const bool is_radeon = function.vendor == ati && function.is_gpu();
    function.on_die = port && is_internal_bridge(*port);
    function.behind_gpu_switch = function.vendor == ati && !function.secondary_bus && upstream &&
                                 is_radeon_switch(*upstream, *port);
    function.tunnelled = port && machine.hypervisor.empty() && is_tunnel(*port, function);
    // An APU from before Zen has its GPU at 00:01.0. The last is the Instinct MI300A.
    const bool on_root_bus =
        function.address == p2p::PciAddress{0, 0, 1, 0} && machine.hypervisor.empty();
    if (is_radeon && (function.on_die || on_root_bus || function.is(ati, {0x74a0})))
        function.is_apu = true;
    if (function.express && !function.express->link.known() && port && port->express &&
        !function.secondary_bus)
        function.express->link = port->express->link;
}

} // namespace

void recognise(Machine& machine) {
    link_parents(machine);
    link_virtual_functions(machine);
    for (Function& function : machine.functions) {
        if (function.name.empty() && function.device_known)
            function.name = device_name(function.vendor, function.device);
        if (machine.hypervisor.empty())
            machine.hypervisor = hypervisor_of(function);
    }
    // The 440FX and 440BX are older than PCIe, and the last is Cloud Hypervisor's.
    if (const Function* host = machine.find({});
        machine.hypervisor.empty() && host && host->is(intel, {0x1237, 0x7190, 0x7192, 0x0d57}))
        machine.hypervisor = "its chipset is emulated";
    for (Function& function : machine.functions)
        place(machine, function);
}

} // namespace inventory
