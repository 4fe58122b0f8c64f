// SPDX-License-Identifier: MIT
// Checks the two endpoints: that they answer, the GPU's kind and BAR, and whether the card can
// address it.
#include "report.hpp"

#include <bit>

namespace doctor {
namespace {

using p2p::format_size;

std::string rescan_cure(const Pair& pair, const Function& device) {
    if (&device == pair.gpu)
        return "Reboot. If it happens again, check the GPU's power and the kernel log.";
    return "Remove it and rescan the bus with `sudo gpup2p rescan " +
           to_string(device.physical.value_or(device.address)) + "`, or reboot.";
}

/// Returns whether the card looks as it would after a reset, in a dump that cannot prove it.
bool may_have_lost_bars(const Machine& machine, const Function& card) {
    if (card.bars_confirmed || !card.command_known)
        return false;
    // Linux gives a device the payload size of its port, and a reset sets 128 bytes.
    const Function* port = machine.parent(card);
    return !card.decodes_memory ||
           (!card.bars.empty() && card.express && card.express->payload == 128 &&
            card.express->best_payload > 128 && port && port->express &&
            port->express->payload > 128);
}

/// Returns whether the device's other registers mean anything.
bool report_health(const Machine& machine, Pair& pair, const Function& device) {
    const std::string who = &device == pair.gpu ? "The GPU" : "The card";
    const std::string cure = rescan_cure(pair, device);
    const auto unassigned = std::ranges::find(device.bars, 0U, &Bar::address);
    if (device.silent)
        pair.add("device", Level::fatal,
                 who + " does not answer: its registers read as all ones, as after loading a " +
                     "bitstream or losing the link.",
                 cure);
    else if (device.lost_bars)
        pair.add("device", Level::fatal,
                 who + " has lost its BARs: their registers no longer hold the addresses that " +
                     "Linux assigned. It was reset behind Linux's back, as by a new bitstream.",
                 cure);
    else if (&device == pair.peer && unassigned != device.bars.end())
        pair.add("device", Level::fatal,
                 "BAR " + std::to_string(unassigned->index) +
                     " of the card has no address. It lost it in a reset, or Linux found no room.",
                 cure + " If it still has none, enable Above 4G Decoding, or boot with " +
                     "pci=realloc.");
    else if (&device == pair.peer && may_have_lost_bars(machine, device))
        pair.add("device", Level::unknown,
                 "The card looks as it does after a reset, and may have lost its BARs. Only a "
                 "dump with both Region lines and hex bytes shows that.",
                 "Send the output of `" + dump_command + "`.");
    return !device.silent && !device.lost_bars;
}

/// Returns whether a card could use the GPU's memory.
bool report_kind(const Machine& machine, Pair& pair) {
    using p2p::detail::GpuKind;
    const GpuKind kind = pair.gpu->gpu_kind();
    const std::string cure = "Use a discrete AMD GPU, and if there is one, name it with --gpu.";
    if (kind == GpuKind::integrated) {
        pair.add(
            "gpu", Level::fatal,
            std::string(pair.gpu->is_apu ? "The GPU is part of an APU" : "The GPU is integrated") +
                ". Its memory is system RAM, so pins of its VRAM are refused.",
            "Ask for host memory (`--host cached`, or Pin::host), which needs no "
            "peer-to-peer path, or use a discrete GPU.");
        return false;
    }
    if (kind == GpuKind::display_only && machine.hypervisor.empty()) {
        pair.add("gpu", Level::fatal,
                 "This is the display of a management controller (BMC), and runs no GPU code.",
                 cure);
        return false;
    }
    if (kind == GpuKind::display_only)
        pair.add("gpu", Level::advice, "This is an emulated display, and runs no GPU code.", cure);
    return true;
}

void report_aperture(const Machine& machine, Pair& pair) {
    const Function& gpu = *pair.gpu;
    const Bar* bar = gpu.aperture();
    if (!bar && !gpu.complete)
        return;
    if (!bar || bar->address == 0) {
        pair.add("bar", Level::fatal, "The GPU has no BAR through which its VRAM can be reached.",
                 "If it should have one, enable Above 4G Decoding, or boot with pci=realloc.");
        return;
    }
    if (gpu.command_known && !gpu.decodes_memory)
        pair.add("bar", machine.system ? Level::fatal : Level::unknown,
                 "The GPU's memory decoding is off.", "Load the GPU's driver.");
    std::string text = "BAR " + std::to_string(bar->index) + " of the GPU";
    if (bar->size == 0) {
        pair.add("bar", Level::advice, text + " has a size that this dump does not show.",
                 "`" + dump_command + "` shows it.");
        return;
    }
    text += " is " + format_size(bar->size);
    if (gpu.vram != 0)
        text += ", for " + format_size(gpu.vram) + " of VRAM";
    const bool covers = gpu.vram != 0 && bar->size >= gpu.vram;
    if (!covers && bar->largest > bar->size)
        pair.add("bar", Level::advice,
                 text + ", and can grow to " + format_size(bar->largest) +
                     ". All pinned buffers must fit in it.",
                 "Enable Resizable BAR and Above 4G Decoding in firmware.");
    else if (!covers && gpu.vram != 0)
        pair.add("bar", Level::advice, text + ". All pinned buffers must fit in it.",
                 "For more, use a GPU and firmware with Resizable BAR.");
    else
        pair.add("bar", Level::fine, text + ".");
}

void report_reach(const Machine& machine, Pair& pair) {
    const Function& peer = *pair.peer;
    const Bar* bar = pair.gpu->aperture();
    if (!bar || bar->address == 0)
        return;
    const std::uint64_t last = bar->address + (bar->size == 0 ? 0 : bar->size - 1);
    const auto needed = static_cast<unsigned>(std::bit_width(last));
    const std::string needs = "The BAR at " + to_string(p2p::BusAddress{bar->address}) + " needs " +
                              std::to_string(needed) + "-bit addresses";
    const std::string mask = "DMA mask has " + std::to_string(peer.dma_bits) + " bits";
    if (peer.translated())
        pair.add("dma_mask", Level::fine, "The card's " + mask + "; the IOMMU maps within it.");
    else if (machine.system && peer.dma_bits >= needed)
        pair.add("dma_mask", Level::fine, needs + ", and the card's " + mask + ".");
    else if (machine.system && !peer.driver.empty())
        pair.add("dma_mask", Level::fatal, needs + ", but the card's " + mask + ".",
                 "If the card can send 64-bit addresses, say so in its driver, or with `gpup2p "
                 "enable --dma-bits 64` for the stub. If not, turn the IOMMU on.");
    else if (needed > 32)
        pair.add("dma_mask", Level::advice, needs + ".",
                 "Build the card with 64-bit addresses (and enable it with --dma-bits 64), or "
                 "turn the IOMMU on.");
}

} // namespace

void examine_devices(const Machine& machine, Pair& pair) {
    const bool card = pair.peer && report_health(machine, pair, *pair.peer);
    const bool gpu =
        pair.gpu && report_health(machine, pair, *pair.gpu) && report_kind(machine, pair);
    if (gpu)
        report_aperture(machine, pair);
    if (gpu && !machine.system && !pair.gpu->is_amd())
        pair.add("route", Level::unknown,
                 (pair.gpu->driver.empty() ? "The GPU is not AMD's"
                                           : "The GPU's driver is " + pair.gpu->driver) +
                     ", and a dump does not show whether its buffers can be pinned.",
                 "Use an AMD GPU with amdgpu, or run `sudo gpup2p doctor` on that machine.");
    if (card && gpu)
        report_reach(machine, pair);
    if (!card || !pair.peer->command_known)
        return;
    if (pair.peer->bus_master)
        pair.add("bus_master", Level::fine, "The card's bus mastering is on.");
    else
        pair.add("bus_master", Level::advice, "The card's bus mastering is off: it cannot write.",
                 "Its driver turns it on, as does `sudo gpup2p enable " + name_of(*pair.peer) +
                     "` for a card without one.");
}

} // namespace doctor
