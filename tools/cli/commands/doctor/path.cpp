// SPDX-License-Identifier: MIT
// Traces the PCIe path from the card to the GPU, and applies the rules of Linux's
// drivers/pci/p2pdma.c to it.
#include "report.hpp"

#include <pci/header.h>

#include <algorithm>

namespace doctor {
namespace {

// The Intel host bridges for which Linux 6.12 allows P2PDMA. The first list applies only if both
// devices are under the same host bridge. The second also applies between two host bridges.
constexpr std::array trusted_within{0x3c00, 0x3c01, 0x2f00, 0x2f01};
constexpr std::array trusted_between{0x2020, 0x2030, 0x2031, 0x2032, 0x2033, 0x09a2};
// Linux 7.3 also allows these. They are the accelerators that come first on a recent Xeon's root
// buses.
constexpr std::array trusted_lately{0x0b25, 0x0cfe, 0x11fb, 0x1212, 0x1216,
                                    0x4940, 0x4942, 0x4944, 0x4946, 0x4948};
// The device IDs of function 00:18.3 in AMD's CPUs before Zen. Linux allows P2PDMA on all later
// ones.
constexpr std::array before_zen{0x1103, 0x1203, 0x1303, 0x1703, 0x1603, 0x1403,
                                0x141d, 0x1573, 0x15b3, 0x1533, 0x1583};

/// A partial dump may be missing the bridges above `top`.
bool on_root_bus(const Machine& machine, const Function& top) {
    return machine.system || top.address.bus == 0 || top.is_type(PCI_EXP_TYPE_ROOT_PORT) ||
           top.is_type(PCI_EXP_TYPE_ROOT_INT_EP);
}

/// Linux takes a root bus's first function as its host bridge, if that is 00.0 or a root port.
const Function* host_bridge_of(const Machine& machine, const Function& top) {
    const Function& first = *std::ranges::lower_bound(
        machine.functions, p2p::PciAddress{top.address.domain, top.address.bus}, {},
        &Function::address);
    const bool at_zero = first.address.device == 0 && first.address.function == 0;
    // Bus 0 always has a 00.0, so a dump without one has left it out.
    return at_zero || (first.address.bus != 0 && first.is_type(PCI_EXP_TYPE_ROOT_PORT)) ? &first
                                                                                        : nullptr;
}

std::optional<bool> cpu_forwards(const Machine& machine, const Function* host_bridge) {
    if (machine.system)
        return machine.system->cpu_forwards;
    if (const Function* fabric = machine.find({0, 0, 0x18, 3}); fabric && fabric->vendor == amd) {
        if (fabric->device_known)
            return !has(before_zen, fabric->device);
        if (fabric->mentions("data fabric") || fabric->mentions("device 24"))
            return true;
    }
    if (!host_bridge || host_bridge->vendor == amd || !host_bridge->device_known)
        return std::nullopt;
    return false;
}

bool listed_lately(const Function* bridge) {
    constexpr std::uint16_t google = 0x1ae0;
    constexpr std::uint16_t nvidia = 0x10de;
    return bridge &&
           (bridge->vendor == google ||
            (bridge->vendor == intel && has(trusted_lately, bridge->device)) ||
            (bridge->vendor == nvidia && bridge->device >= 0x2f95 && bridge->device <= 0x2f98));
}

/// Sets `accepted` on the assumption that traffic passes through the host bridge.
void judge_host_bridge(const Machine& machine, Path& path) {
    const Function* ours = host_bridge_of(machine, *path.peer.back());
    const Function* theirs = host_bridge_of(machine, *path.gpu.back());
    const auto listed = [&](const Function* bridge) {
        return bridge && bridge->vendor == intel &&
               (has(trusted_between, bridge->device) ||
                (ours == theirs && has(trusted_within, bridge->device)));
    };
    path.host_bridge = ours;
    path.host_trusted = listed(ours) && listed(theirs) ? true : cpu_forwards(machine, ours);
    path.accepted = path.host_trusted;
    if (path.host_trusted != true && (listed(ours) || listed_lately(ours)) &&
        (listed(theirs) || listed_lately(theirs))) {
        path.host_trusted = true;
        const bool recent = machine.system && machine.system->version >= std::pair(7U, 3U);
        path.accepted = recent ? std::optional(true) : std::nullopt;
    }
}

/// Returns the functions of both chains, up to `shared` or, if that is null, up to the root.
Chain way(const Path& path, const Function* shared) {
    Chain all;
    for (const Function* function : path.peer) {
        all.push_back(function);
        if (function == shared)
            break;
    }
    all.insert(all.end(), path.gpu.begin(), std::ranges::find(path.gpu, path.shared));
    return all;
}

Path trace(const Machine& machine, const Pair& pair) {
    Path path = pair.path;
    const auto parting =
        std::mismatch(path.peer.rbegin(), path.peer.rend(), path.gpu.rbegin(), path.gpu.rend());
    path.shared = parting.first == path.peer.rbegin() ? nullptr : parting.first[-1];
    path.crossed = way(path, path.shared);
    for (const Function* function : path.crossed)
        if (function->acs_redirects != 0)
            path.redirects.push_back(function);
    path.known = pair.peer && pair.gpu && on_root_bus(machine, *path.peer.back()) &&
                 on_root_bus(machine, *path.gpu.back());
    if (!path.known || hides_path(machine))
        return path;

    judge_host_bridge(machine, path);
    const bool direct = path.shared && path.redirects.empty();
    const bool all_read = std::ranges::all_of(path.crossed, &Function::complete);
    if (direct && path.accepted != true)
        path.accepted = all_read ? std::optional(true) : std::nullopt;
    // Translated addresses must go to the IOMMU, which is in the host bridge.
    path.through_host = !direct || pair.peer->translated();
    if (path.through_host)
        path.crossed = way(path, nullptr);
    path.through_vmd = path.through_host && (pair.peer->behind_vmd() || pair.gpu->behind_vmd());
    if (path.through_vmd) { // what Linux takes for the host bridge there is only a root port
        path.host_bridge = nullptr;
        path.host_trusted.reset();
    }
    return path;
}

/// Returns whether every function on the way could be read.
bool report_unread(const Machine& machine, Pair& pair) {
    std::string unread;
    std::string why;
    bool all_read = true;
    bool links_known = true;
    for (const Function* function : pair.path.crossed) {
        all_read = all_read && function->complete;
        if (function->complete || function->silent)
            continue;
        unread += (unread.empty() ? "" : ", ") + name_of(*function);
        why = why.empty() ? function->why_incomplete : why;
        links_known = links_known && function->command_known;
    }
    if (unread.empty())
        return all_read;
    const std::string text = "Could not read all of " + unread + ", so ";
    if (!machine.system) {
        pair.add("input", Level::unknown,
                 (why.empty() ? "" : "The dump " + why + ". ") + text +
                     "ACS, links, errors and Resizable BAR may be unknown there.",
                 "Take the dump as root, and send it whole: `" + dump_command + "`.");
        return false;
    }
    // Linux shows every user the links, and ACS matters only below a shared bridge.
    pair.add("input", links_known && !pair.path.shared ? Level::advice : Level::unknown,
             text + "ACS, payload sizes, errors and Resizable BAR may be unknown there.",
             "Run `sudo gpup2p doctor`, with the devices powered up.");
    return false;
}

void report_meeting(Pair& pair) {
    const Path& path = pair.path;
    if (path.shared)
        pair.add("path", Level::fine, "They share the bridge " + name_of(*path.shared) + ".");
    if (!path.through_host || path.through_vmd)
        return;
    const std::string passes =
        (path.shared ? "Traffic must pass the host bridge" : "They meet only in the host bridge") +
        (path.host_bridge ? " (" + id_of(*path.host_bridge) + ")" : "");
    // The host bridge of a Xeon for servers is named after its DMI link.
    const std::string reads =
        path.host_bridge && path.host_bridge->vendor == intel && !path.host_bridge->mentions("dmi")
            ? " Intel's desktop CPUs are reported to pass peer writes and fail peer reads."
            : "";
    if (!path.host_trusted)
        pair.add("path", Level::unknown,
                 passes + ", and the dump does not show which CPU it is, or only by name." + reads,
                 "Send the whole output of `" + dump_command + "`.");
    else if (*path.host_trusted)
        pair.add("path", Level::fine, passes + ", which Linux trusts with peer traffic.");
    else
        pair.add("path", Level::unknown,
                 passes + ", which Linux does not list as supporting peer-to-peer traffic. It " +
                     "may drop or slow writes, and fail reads." + reads,
                 "Put both under one PCIe switch, with ACS redirect off and iommu=pt, or use an "
                 "AMD Zen or listed Xeon CPU. To try it as it is, have the card write to `gpup2p "
                 "pin --size 1M --dump FILE`, and compare the bytes. That can pass where playout "
                 "fails, so also have the card read them back.");
}

std::string redirect_kinds(const Function& function) {
    std::string kinds;
    for (const auto& [bit, name] : {std::pair{PCI_ACS_CTRL_REQ_RED, "request"},
                                    {PCI_ACS_CTRL_CMPLT_RED, "completion"},
                                    {PCI_ACS_CTRL_EGRESS, "egress"}})
        if ((function.acs_redirects & bit) != 0)
            kinds += (kinds.empty() ? "" : " and ") + std::string(name);
    return kinds;
}

std::string acs_argument(const Chain& ports) {
    const std::string argument =
        "pci=disable_acs_redir=" + joined(ports, ";", [&](const Function* port) {
            // The domain is left out of a long list, so that it fits on one line.
            return name_of(*port).substr(ports.size() > 3 && port->address.domain == 0 ? 5 : 0);
        });
    // GRUB ends the kernel's line at a bare semicolon. Single quotes also survive the double ones
    // in /etc/default/grub.
    return ports.size() > 1 ? "'" + argument + "'" : argument;
}

void report_acs(Pair& pair, bool all_read) {
    const Path& path = pair.path;
    if (path.redirects.empty() && all_read && path.known)
        pair.add("acs", Level::fine, "ACS redirect is off along the path.");
    if (path.redirects.empty())
        return;
    std::string text;
    for (const Function* port : path.redirects)
        text += "ACS " + redirect_kinds(*port) + " redirect is on at " + name_of(*port) + ". ";
    const std::string cure =
        "Turn ACS off in firmware, or boot with " + acs_argument(path.redirects) +
        " (this weakens isolation between those devices)." +
        (path.redirects.size() > 1 ? " GRUB needs the quotes; other boot loaders do not take them."
                                   : "");
    if (path.shared)
        pair.add("acs", Level::slow, text + "Traffic detours through the host bridge.", cure);
    else if (path.known)
        pair.add("acs", Level::fine, text + "Traffic passes the host bridge in any case.");
    else
        pair.add("acs", Level::advice, text + "That matters if card and GPU share a switch.", cure);
}

void report_iommu(const Machine& machine, Pair& pair) {
    const bool direct = pair.path.shared && pair.path.redirects.empty();
    const std::string& mode = pair.peer->iommu;
    if (!machine.system) {
        if (direct && pair.path.host_trusted != true)
            pair.add("iommu", Level::advice,
                     "An IOMMU that translates would send traffic through the host bridge, which "
                     "Linux may not trust.",
                     "Boot with iommu=pt.");
        return;
    }
    const std::string text = mode == "off"        ? "The IOMMU is off."
                             : mode == "identity" ? "The IOMMU is in passthrough mode."
                             : mode == "DMA"      ? "The IOMMU translates, in strict mode."
                             : mode == "DMA-FQ"   ? "The IOMMU translates, in lazy mode."
                                                  : "The card's IOMMU domain is " + mode + ".";
    if (direct && pair.peer->translated())
        pair.add("iommu", Level::slow, text + " Traffic detours through the host bridge.",
                 "Boot with iommu=pt, so that the switch routes it.");
    else
        pair.add("iommu", Level::fine, text);
}

} // namespace

void examine_path(const Machine& machine, Pair& pair) {
    pair.path = trace(machine, pair);
    const bool all_read = report_unread(machine, pair);
    if (hides_path(machine))
        return;
    if (pair.path.known) {
        report_meeting(pair);
        report_iommu(machine, pair);
    } else if (pair.peer && pair.gpu) {
        pair.add("path", Level::unknown,
                 "The dump is missing bridges above the card or the GPU, so the path is unknown.",
                 "Send the whole output of `" + dump_command + "`.");
    }
    report_acs(pair, all_read);
}

} // namespace doctor
