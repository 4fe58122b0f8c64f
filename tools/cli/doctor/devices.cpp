// SPDX-License-Identifier: MIT
// Checks the two endpoints: the GPU's BAR, and whether the card can address it.
#include "report.hpp"

#include <bit>

namespace doctor {
namespace {

using p2p::format_size;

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
    if (!gpu.decodes_memory)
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
    if (pair.gpu)
        report_aperture(machine, pair);
    if (pair.gpu && !machine.system && !pair.gpu->is_amd())
        pair.add("route", Level::unknown,
                 "The GPU is not AMD's, and a dump does not show whether its driver can be pinned.",
                 "Use an AMD GPU, or run `sudo gpup2p doctor` on that machine.");
    if (pair.peer && pair.gpu)
        report_reach(machine, pair);
    if (pair.peer && pair.peer->bus_master)
        pair.add("bus_master", Level::fine, "The card's bus mastering is on.");
    else if (pair.peer)
        pair.add("bus_master", Level::advice, "The card's bus mastering is off: it cannot write.",
                 "Its driver turns it on, as does `sudo gpup2p enable " + name_of(*pair.peer) +
                     "` for a card without one.");
}

} // namespace doctor
