// SPDX-License-Identifier: MIT
// Decodes PCI configuration space. libpci's capability search is not used, because it reads missing
// bytes as all ones and ignores loops. It therefore cannot distinguish a device without ACS from
// one whose ACS registers could not be read.
#include "machine.hpp"

#include <pci/header.h>

#include <bit>
#include <bitset>

namespace inventory {
namespace {

constexpr std::size_t basic_size = 256;
constexpr std::size_t extended_size = 4096;

class Decoder {
public:
    Decoder(const p2p::PciAddress& address, std::span<const std::uint8_t> config)
        : config_(config) {
        out_.address = address;
    }

    Function run() {
        out_.vendor = word(PCI_VENDOR_ID);
        out_.device = word(PCI_DEVICE_ID);
        out_.silent = dword(PCI_COMMAND) == ~0U;
        if (out_.silent)
            return out_;
        out_.is_virtual = dword(PCI_VENDOR_ID) == ~0U;
        out_.command_known = true;
        out_.device_class = word(PCI_CLASS_DEVICE);
        out_.decodes_memory = (word(PCI_COMMAND) & PCI_COMMAND_MEMORY) != 0;
        out_.bus_master = (word(PCI_COMMAND) & PCI_COMMAND_MASTER) != 0;
        const unsigned header = byte(PCI_HEADER_TYPE) & 0x7FU;
        if (header == PCI_HEADER_TYPE_BRIDGE)
            out_.secondary_bus = byte(PCI_SECONDARY_BUS);
        if (header == PCI_HEADER_TYPE_NORMAL) {
            constexpr std::uint32_t qemu = 0x1100'1af4;
            out_.emulated = dword(PCI_SUBSYSTEM_VENDOR_ID) == qemu;
            bars();
        }
        out_.complete = header == PCI_HEADER_TYPE_CARDBUS || capabilities();
        if (!out_.complete)
            out_.why_incomplete = config_.size() < basic_size ? "was taken without root, or with -x"
                                                              : "was taken with -xxx, not -xxxx";
        return out_;
    }

private:
    [[nodiscard]] std::uint8_t byte(std::size_t at) const {
        return at < config_.size() ? config_[at] : 0;
    }
    [[nodiscard]] std::uint16_t word(std::size_t at) const {
        return static_cast<std::uint16_t>(byte(at) | byte(at + 1) << 8U);
    }
    [[nodiscard]] std::uint32_t dword(std::size_t at) const {
        return word(at) | std::uint32_t{word(at + 2)} << 16U;
    }

    void bars() {
        for (unsigned index = 0; index < 6; ++index) {
            const std::uint32_t low = dword(PCI_BASE_ADDRESS_0 + 4 * index);
            if (low == 0 || (low & PCI_BASE_ADDRESS_SPACE_IO) != 0)
                continue;
            Bar bar{.index = index,
                    .address = low & ~0xFU,
                    .prefetchable = (low & PCI_BASE_ADDRESS_MEM_PREFETCH) != 0};
            if ((low & PCI_BASE_ADDRESS_MEM_TYPE_64) != 0 && ++index < 6)
                bar.address |= std::uint64_t{dword(PCI_BASE_ADDRESS_0 + 4 * index)} << 32U;
            out_.bars.push_back(bar);
        }
    }

    void visit(std::size_t at) {
        if (seen_[at])
            throw UsageError("the capability list of " + to_string(out_.address) +
                             " loops, so its bytes cannot be trusted: take a new dump with `" +
                             dump_command + "`");
        seen_[at] = true;
    }

    /// Decodes the capabilities, and returns whether all of them could be read.
    bool capabilities() {
        if ((word(PCI_STATUS) & PCI_STATUS_CAP_LIST) == 0)
            return true;
        if (config_.size() < basic_size)
            return false;
        for (std::size_t at = byte(PCI_CAPABILITY_LIST) & ~3U; at >= 0x40 && byte(at) != 0xFF;
             at = byte(at + PCI_CAP_LIST_NEXT) & ~3U) {
            visit(at);
            if (byte(at) == PCI_CAP_ID_EXP)
                express(at);
        }
        if (!out_.express)
            return true;
        // Some devices repeat the first 256 bytes in place of an extended space.
        if (dword(basic_size) == dword(0) && config_.size() > basic_size)
            return true;
        if (config_.size() < extended_size)
            return false;
        for (std::size_t at = basic_size; at >= basic_size && dword(at) != ~0U;
             at = dword(at) >> 20U & ~3U) {
            visit(at);
            extended_capability(at);
        }
        return true;
    }

    static LinkRate rate(std::uint32_t bits) {
        const unsigned generation = bits & PCI_EXP_LNKSTA_SPEED;
        return {generation <= 7 ? generation : 0, (bits & PCI_EXP_LNKSTA_WIDTH) >> 4U};
    }

    void express(std::size_t at) {
        out_.express = Express{
            .type = (word(at + PCI_EXP_FLAGS) & unsigned{PCI_EXP_FLAGS_TYPE}) >> 4U,
            .link = rate(word(at + PCI_EXP_LNKSTA)),
            .best_link = rate(dword(at + PCI_EXP_LNKCAP)),
            .payload = 128U << ((word(at + PCI_EXP_DEVCTL) & PCI_EXP_DEVCTL_PAYLOAD) >> 5U),
            .best_payload = 128U << (dword(at + PCI_EXP_DEVCAP) & PCI_EXP_DEVCAP_PAYLOAD),
            .link_active = (word(at + PCI_EXP_LNKSTA) & PCI_EXP_LNKSTA_DL_ACT) != 0,
        };
    }

    void extended_capability(std::size_t at) {
        switch (word(at)) {
        case PCI_EXT_CAP_ID_ACS:
            out_.acs_redirects =
                word(at + PCI_ACS_CTRL) &
                (PCI_ACS_CTRL_REQ_RED | PCI_ACS_CTRL_CMPLT_RED | PCI_ACS_CTRL_EGRESS);
            break;
        case PCI_EXT_CAP_ID_AER:
            out_.uncorrected_errors = dword(at + PCI_ERR_UNCOR_STATUS);
            out_.corrected_errors = dword(at + PCI_ERR_COR_STATUS);
            break;
        case PCI_EXT_CAP_ID_REBAR:
            resizable_bars(at);
            break;
        case PCI_EXT_CAP_ID_SRIOV:
            if ((word(at + PCI_IOV_CTRL) & PCI_IOV_CTRL_VFE) != 0)
                out_.virtual_functions = {word(at + PCI_IOV_NUMVF), word(at + PCI_IOV_OFFSET),
                                          word(at + PCI_IOV_STRIDE), word(at + PCI_IOV_DID)};
            break;
        default:
            break;
        }
    }

    /// Each entry has a mask of the supported sizes and a control word. Sizes are powers of two,
    /// starting at 1 MiB.
    void resizable_bars(std::size_t at) {
        const unsigned entries = dword(at + 8) >> 5U & 7U;
        for (unsigned entry = 0; entry < entries; ++entry, at += 8) {
            const std::uint32_t control = dword(at + 8);
            const std::uint64_t sizes = dword(at + 4) >> 4U | std::uint64_t{control >> 16U} << 28U;
            const unsigned current = control >> 8U & 0x3FU;
            for (Bar& bar : out_.bars)
                if (bar.index == (control & 7U) && current < 44) {
                    bar.size = std::uint64_t{1} << (20 + current);
                    bar.largest = std::bit_floor(sizes) << 20U;
                }
        }
    }

    std::span<const std::uint8_t> config_;
    std::bitset<extended_size> seen_;
    Function out_;
};

} // namespace

Function decode(const p2p::PciAddress& address, std::span<const std::uint8_t> config) {
    return Decoder(address, config).run();
}

// A reset that Linux does not know of, such as a new bitstream, clears the device's BARs and leaves
// Linux's.
void take_regions(const std::vector<Region>& regions, Function& function) {
    std::vector<Bar> bars;
    for (const Region& region : regions) {
        Bar& bar = bars.emplace_back(region.bar);
        const auto found = std::ranges::find(function.bars, bar.index, &Bar::index);
        const Bar decoded = found != function.bars.end() ? *found : Bar{};
        bar.size = bar.size != 0 ? bar.size : decoded.size;
        bar.largest = std::max(bar.largest, decoded.largest);
        if (bar.address != 0 && decoded.address == 0 && !region.enhanced && function.command_known)
            function.lost_bars = true;
    }
    function.bars = bars;
    function.bars_confirmed = true;
}

void take_regions_alone(const std::vector<Region>& regions, Function& function) {
    function.bars_confirmed = false;
    for (const Region& region : regions) {
        function.bars.push_back(region.bar);
        function.lost_bars = function.lost_bars || region.not_in_register;
        // lspci notices a cleared BAR only if its type bits are 0 too. Where it shows no size, it
        // has taken the address from the register.
        if (region.bar.address != 0 &&
            (region.bar.size == 0 || (!region.wide && !region.bar.prefetchable)))
            function.bars_confirmed = true;
    }
}

} // namespace inventory
