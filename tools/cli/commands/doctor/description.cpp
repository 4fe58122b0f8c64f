// SPDX-License-Identifier: MIT
#include "report.hpp"

#include <pci/header.h>

namespace doctor {
namespace {

using Text = std::string_view;
using Flag = std::pair<Text, std::uint32_t>;

/// Calls `visit` with the text between each `key` and the next.
template <typename Visit>
void for_each_part(Text text, Text key, Visit visit) {
    for (text = behind(text, key); !text.empty(); text = behind(text, key))
        visit(before(text, key));
}

/// Parses a register such as "DLP- SDES+", up to the next label. Set flags that are not in `known`
/// become `other`.
std::uint32_t flags(Text text, std::initializer_list<Flag> known, std::uint32_t other = 0) {
    std::uint32_t bits = 0;
    for (Text word; (word = next_word(text)).ends_with('+') || word.ends_with('-');) {
        const auto* flag = std::ranges::find(known, word.substr(0, word.size() - 1), &Flag::first);
        if (word.ends_with('+'))
            bits |= flag != known.end() ? flag->second : other;
    }
    return bits;
}

/// Parses a size such as "256m]" or "8gb".
std::uint64_t size_of(Text text) {
    const std::uint64_t count = leading_number(text).value_or(0);
    const std::size_t end = text.find_first_not_of("0123456789");
    const std::size_t unit = end == Text::npos ? Text::npos : Text("kmgt").find(text[end]);
    return unit == Text::npos ? count : count << (10 * (unit + 1));
}

LinkRate rate_of(Text text) {
    constexpr std::array<Text, 7> speeds{"2.5gt", "5gt", "8gt", "16gt", "32gt", "64gt", "128gt"};
    const auto* speed = std::ranges::find(speeds, before(behind(text, "speed "), "/"));
    return {speed == speeds.end() ? 0 : static_cast<unsigned>(speed - speeds.begin()) + 1,
            leading_number<std::uint8_t>(behind(text, "width x")).value_or(0)};
}

unsigned payload_of(Text text) {
    return leading_number<std::uint16_t>(behind(text, " maxpayload ")).value_or(0);
}

/// Returns whether the capability was shown in full.
bool read_express(Text text, Function& function) {
    constexpr std::array<Flag, 8> types{{{"legacy endpoint", PCI_EXP_TYPE_LEG_END},
                                         {"root port", PCI_EXP_TYPE_ROOT_PORT},
                                         {"upstream port", PCI_EXP_TYPE_UPSTREAM},
                                         {"downstream port", PCI_EXP_TYPE_DOWNSTREAM},
                                         {"express to pci", PCI_EXP_TYPE_PCI_BRIDGE},
                                         {"to pci-express", PCI_EXP_TYPE_PCIE_BRIDGE},
                                         {"integrated endpoint", PCI_EXP_TYPE_ROOT_INT_EP},
                                         {"event collector", PCI_EXP_TYPE_ROOT_EC}}};
    Express& express = function.express.emplace();
    for (const auto& [name, type] : types)
        if (contains(before(text, ","), name))
            express.type = type;
    express.best_payload = payload_of(behind(text, " devcap:"));
    express.payload = payload_of(behind(text, " devctl:"));
    express.best_link = rate_of(behind(text, " lnkcap:"));
    express.link = rate_of(behind(text, " lnksta:"));
    express.link_active = contains(behind(text, " lnksta:"), " dlactive+");
    if (express.type >= PCI_EXP_TYPE_ROOT_INT_EP)
        return contains(text, " devsta:");
    // The flag follows the width, so the width was not cut short. An old lspci has no name for the
    // newer speeds.
    return express.payload != 0 && express.best_payload != 0 &&
           contains(behind(text, " lnksta:"), " trerr") &&
           (express.link.generation != 0 || express.link.width == 0);
}

void read_errors(Text text, Function& function) {
    function.uncorrected_errors = flags(behind(text, " uesta:"),
                                        {{"tlp", PCI_ERR_UNC_POISON_TLP},
                                         {"cmpltto", PCI_ERR_UNC_COMP_TIME},
                                         {"cmpltabrt", PCI_ERR_UNC_COMP_ABORT},
                                         {"malftlp", PCI_ERR_UNC_MALF_TLP},
                                         {"unsupreq", PCI_ERR_UNC_UNSUP},
                                         {"acsviol", PCI_ERR_UNC_ACS_VIOL}},
                                        PCI_ERR_UNC_DLP);
    constexpr std::uint32_t internal_error = 0x4000;
    function.corrected_errors = flags(behind(text, " cesta:"),
                                      {{"rxerr", PCI_ERR_COR_RCVR},
                                       {"badtlp", PCI_ERR_COR_BAD_TLP},
                                       {"baddllp", PCI_ERR_COR_BAD_DLLP},
                                       {"rollover", PCI_ERR_COR_REP_ROLL},
                                       {"timeout", PCI_ERR_COR_REP_TIMER},
                                       {"advnonfatalerr", PCI_ERR_COR_REP_ANFE},
                                       {"nonfatalerr", PCI_ERR_COR_REP_ANFE}},
                                      internal_error);
}

/// Parses entries such as "0: current size: 256MB, supported: 256MB 512MB".
void read_resizable_bar(Text entry, std::vector<Region>& regions) {
    for (Region& region : regions) {
        if (region.bar.index != leading_number(entry))
            continue;
        if (const std::uint64_t size = size_of(behind(entry, "current size: ")))
            region.bar.size = size;
        Text sizes = behind(entry, "supported:");
        while (const std::uint64_t size = size_of(next_word(sizes)))
            region.bar.largest = size;
    }
}

/// Returns whether the capability was shown in full.
bool read_capability(Text text, Description& out) {
    Function& function = out.function;
    const Text name = behind(text, "] ");
    if (name.starts_with("express"))
        return read_express(name, function);
    if (name.starts_with("access control")) {
        function.acs_redirects = static_cast<std::uint16_t>(
            flags(behind(name, " acsctl:"), {{"reqredir", PCI_ACS_CTRL_REQ_RED},
                                             {"cmpltredir", PCI_ACS_CTRL_CMPLT_RED},
                                             {"egressctrl", PCI_ACS_CTRL_EGRESS}}));
        return contains(behind(name, " acsctl:"), " directtrans");
    }
    if (name.starts_with("advanced error")) {
        read_errors(name, function);
    } else if (name.starts_with("physical resizable") || name.starts_with("resizable")) {
        for_each_part(behind(name, "bar"), " bar ",
                      [&](Text entry) { read_resizable_bar(entry, out.regions); });
    } else if (contains(name, " iovctl: enable+")) {
        const auto field = [&](Text key) {
            return leading_number<std::uint16_t>(behind(name, key)).value_or(0);
        };
        function.virtual_functions = {
            field("number of vfs: "), field("vf offset: "), field("stride: "),
            leading_number<std::uint16_t>(behind(name, "device id: "), 16).value_or(0)};
    }
    return !name.empty() && !name.starts_with("<chain");
}

/// Parses entries such as "0: Memory at e0000000 (64-bit, prefetchable) [size=256M]".
void read_regions(Text header, std::vector<Region>& regions) {
    unsigned first_free = 0;
    for_each_part(before(header, " expansion rom"), " region ", [&](Text entry) {
        const unsigned index = leading_number(entry).value_or(6);
        // Some versions of lspci also show the upper half of a 64-bit BAR.
        if (index < first_free || index >= 6 || !contains(entry, "prefetchable)"))
            return;
        const bool wide = contains(entry, "(64-bit");
        first_free = index + (wide ? 2 : 1);
        const auto address = leading_number<std::uint64_t>(behind(entry, "memory at "), 16);
        regions.push_back({.bar = {.index = index,
                                   .address = address.value_or(0),
                                   .size = size_of(behind(entry, "[size=")),
                                   .prefetchable = contains(entry, " prefetchable")},
                           .wide = wide,
                           .enhanced = contains(entry, "[enhanced]"),
                           .not_in_register = contains(entry, "[virtual]")});
    });
}

void read_header(Text header, Description& out) {
    Function& function = out.function;
    function.silent = contains(header, "unknown header type 7f");
    const Text control = before(behind(header, " control: "), " status: ");
    function.command_known = contains(control, " speccycle");
    function.decodes_memory = contains(control, " mem+");
    function.bus_master = contains(control, " busmaster+");
    function.secondary_bus =
        leading_number<std::uint8_t>(behind(behind(header, " bus: primary="), " secondary="), 16);
    const Text node = behind(header, " numa node");
    function.numa_node =
        leading_number<std::int16_t>(node.substr(std::min(node.size(), node.find(' ') + 1)))
            .value_or(-1);
    read_regions(header, out.regions);
}

} // namespace

Description read_description(Text text) {
    constexpr Text capability = " capabilities: ";
    Description out;
    Function& function = out.function;
    const Text header = before(before(text, capability), " kernel ");
    read_header(header, out);
    Text driver = behind(text, " kernel driver in use:");
    function.driver = next_word(driver);
    const Text subsystem = before(before(behind(text, " subsystem: "), " control: "), " flags: ");
    function.emulated = contains(subsystem, "qemu") || contains(subsystem, "1af4:1100") ||
                        contains(subsystem, "red hat, inc. device 1100");

    bool whole = contains(header, " status: cap-") || contains(text, capability);
    for_each_part(text, capability,
                  [&](Text each) { whole = read_capability(each, out) && whole; });
    function.complete = whole && function.command_known;
    if (contains(text, "<access denied>"))
        function.why_incomplete = "was taken without root";
    else if (!function.command_known)
        function.why_incomplete = "was taken without -vv";
    else if (!whole)
        function.why_incomplete = "lacks lines, or is from an lspci that is older than the link";
    return out;
}

} // namespace doctor
