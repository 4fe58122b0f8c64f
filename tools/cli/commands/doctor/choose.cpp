// SPDX-License-Identifier: MIT
// Chooses the cards and the GPUs to examine.
#include "report.hpp"

#include <pci/header.h>

namespace doctor {
namespace {

using p2p::detail::GpuKind;

bool is_part_of_gpu(const Machine& machine, const Function& function) {
    p2p::PciAddress sibling = function.address;
    for (sibling.function = 0; sibling.function < 8; ++sibling.function)
        if (const Function* other = machine.find(sibling); other && other->is_gpu())
            return true;
    return false;
}

bool is_in_a_slot(const Function& function) {
    // A list of names shows no bridges, but a device behind a port has the number 0.
    return has_uplink(function) || function.above ||
           (!function.command_known && function.address.bus != 0 && function.address.device == 0);
}

} // namespace

Likeness likeness(const Machine& machine, const Function& function) {
    // Xilinx, Altera, Lattice, Microchip, PLDA, Achronix, Efinix and Gowin
    constexpr std::array fpga_vendors{0x10ee, 0x1172, 0x1204, 0x11aa,
                                      0x1556, 0x1b59, 0x1f7a, 0x22c2};
    constexpr std::uint16_t realtek = 0x10ec;
    constexpr std::uint16_t virtio = 0x1af4;
    const unsigned base = function.device_class >> 8U;
    if (function.secondary_bus || function.physical || is_part_of_gpu(machine, function))
        return Likeness::none;
    if (has(fpga_vendors, function.vendor) && function.device_class != PCI_CLASS_BRIDGE_PCI)
        return Likeness::card;
    const bool plumbing = base == 0x13 || base == PCI_BASE_CLASS_SERIAL ||
                          function.device_class == 0x0403 ||
                          (base == PCI_BASE_CLASS_BRIDGE && function.device_class != 0x0680);
    if (plumbing || function.on_die || function.vendor == amd || !is_in_a_slot(function))
        return Likeness::none;
    const bool common = base == PCI_BASE_CLASS_STORAGE || base == PCI_BASE_CLASS_NETWORK ||
                        base == PCI_BASE_CLASS_SYSTEM || base == PCI_BASE_CLASS_WIRELESS ||
                        base == PCI_BASE_CLASS_CRYPT || function.vendor == realtek ||
                        function.vendor == virtio || function.is(intel, {0x37c8});
    return common ? Likeness::common_device : Likeness::card;
}

Chain likely_gpus(const Machine& machine) {
    Chain gpus = machine.functions_that([](const Function& each) {
        return each.is_gpu() && (!each.physical || !each.gpu_node.empty());
    });
    const auto is_display = [](const Function* gpu) {
        return gpu->gpu_kind() == GpuKind::display_only;
    };
    if (!std::ranges::all_of(gpus, is_display))
        std::erase_if(gpus, is_display);
    return gpus;
}

Chain likely_peers(const Machine& machine) {
    Chain found =
        machine.functions_that([&](const Function& each) { return !each.peer_node.empty(); });
    for (const Likeness wanted : {Likeness::card, Likeness::common_device})
        if (found.empty())
            found = machine.functions_that(
                [&](const Function& each) { return likeness(machine, each) == wanted; });
    return found;
}

p2p::detail::GpuRank rank(const Chain& peer, const Chain& gpu) {
    if (gpu.empty())
        return {};
    p2p::detail::GpuRank result{!gpu.front()->missing_node.empty(), gpu.front()->gpu_kind()};
    if (peer.empty())
        return result;
    result.on_another_node =
        p2p::detail::different_nodes(peer.front()->numa_node, gpu.front()->numa_node);
    const auto [up, down] = std::mismatch(peer.rbegin(), peer.rend(), gpu.rbegin(), gpu.rend());
    result.distance =
        (peer.rend() - up) + (gpu.rend() - down) + (same_bus(*peer.back(), *gpu.back()) ? 0 : 2);
    return result;
}

} // namespace doctor
