// SPDX-License-Identifier: MIT
// Traces the PCIe path from the card to the GPU, and applies the rules of Linux's
// drivers/pci/p2pdma.c to it.
#include "report.hpp"

#include <algorithm>
#include <pci/header.h>

namespace doctor {
namespace {

constexpr std::uint16_t intel = 0x8086;
constexpr std::uint16_t amd = 0x1022;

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

template <typename List, typename Item>
bool has(const List& list, const Item& item) {
    return std::find(list.begin(), list.end(), item) != list.end();
}

bool is_type(const Function& function, unsigned type) {
    return function.express && function.express->type == type;
}

bool same_bus(const Function& a, const Function& b) {
    return a.address.domain == b.address.domain && a.address.bus == b.address.bus;
}

Chain chain_of(const Machine& machine, const Function* function) {
    Chain chain;
    for (; function; function = machine.parent(*function))
        chain.push_back(function);
    return chain;
}

/// A partial dump may be missing the bridges above `top`.
bool on_root_bus(const Machine& machine, const Function& top) {
    return machine.system || top.address.bus == 0 || is_type(top, PCI_EXP_TYPE_ROOT_PORT) ||
           is_type(top, PCI_EXP_TYPE_ROOT_INT_EP);
}

/// Linux takes a root bus's first function as its host bridge, if that is 00.0 or a root port.
const Function* host_bridge_of(const Machine& machine, const Function& top) {
    const Function& first = *std::find_if(machine.functions.begin(), machine.functions.end(),
                                          [&](const auto& each) { return same_bus(each, top); });
    const bool at_zero = first.address.device == 0 && first.address.function == 0;
    // Bus 0 always has a 00.0, so a dump without one has left it out.
    return at_zero || (first.address.bus != 0 && is_type(first, PCI_EXP_TYPE_ROOT_PORT)) ? &first
                                                                                         : nullptr;
}

std::optional<bool> cpu_forwards(const Machine& machine, const Function* host_bridge) {
    if (machine.system)
        return machine.system->cpu_forwards;
    if (const Function* fabric = machine.find({0, 0, 0x18, 3}); fabric && fabric->vendor == amd)
        return !has(before_zen, fabric->device);
    if (!host_bridge || host_bridge->vendor == amd)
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
    for (const Chain* chain : {&path.peer, &path.gpu})
        for (const Function* function : *chain) {
            if (!has(all, function))
                all.push_back(function);
            if (function == shared)
                break;
        }
    return all;
}

Path trace(const Machine& machine, const Pair& pair) {
    Path path{.peer = chain_of(machine, pair.peer), .gpu = chain_of(machine, pair.gpu)};
    const auto shared =
        std::find_first_of(path.peer.begin(), path.peer.end(), path.gpu.begin(), path.gpu.end());
    path.shared = shared == path.peer.end() ? nullptr : *shared;
    path.crossed = way(path, path.shared);
    for (const Function* function : path.crossed)
        if (function->acs_redirects != 0)
            path.redirects.push_back(function);
    path.known = pair.peer && pair.gpu && on_root_bus(machine, *path.peer.back()) &&
                 on_root_bus(machine, *path.gpu.back());
    if (!path.known)
        return path;

    judge_host_bridge(machine, path);
    const bool direct = path.shared && path.redirects.empty();
    const bool all_read = std::all_of(path.crossed.begin(), path.crossed.end(),
                                      [](const Function* each) { return each->complete; });
    if (direct && path.accepted != true)
        path.accepted = all_read ? std::optional(true) : std::nullopt;
    // Translated addresses must go to the IOMMU, which is in the host bridge.
    path.through_host = !direct || pair.peer->translated();
    if (path.through_host)
        path.crossed = way(path, nullptr);
    return path;
}

/// Returns whether every function on the way could be read.
bool report_unread(const Machine& machine, Pair& pair) {
    std::string unread;
    for (const Function* function : pair.path.crossed)
        if (!function->complete)
            unread += (unread.empty() ? "" : ", ") + name_of(*function);
    if (unread.empty())
        return true;
    pair.add("input", Level::unknown,
             "Could not read all of " + unread + ", so ACS, links, errors and Resizable BAR may " +
                 "be unknown there.",
             machine.system ? "Run `sudo gpup2p doctor`, with the devices powered up."
                            : "Take the dump as root, and send it whole: `" + dump_command + "`.");
    return false;
}

void report_meeting(Pair& pair) {
    const Path& path = pair.path;
    if (path.shared)
        pair.add("path", Level::fine, "They share the bridge " + name_of(*path.shared) + ".");
    if (!path.through_host)
        return;
    const std::string passes =
        (path.shared ? "Traffic must pass the host bridge" : "They meet only in the host bridge") +
        (path.host_bridge ? " (" + id_of(*path.host_bridge) + ")" : "");
    if (!path.host_trusted)
        pair.add("path", Level::unknown, passes + ", and the dump does not show which CPU it is.",
                 "Send the whole output of `" + dump_command + "`.");
    else if (*path.host_trusted)
        pair.add("path", Level::fine, passes + ", which Linux trusts with peer traffic.");
    else
        pair.add(
            "path", Level::unknown,
            passes +
                ", which Linux does not list as supporting peer-to-peer traffic. It may drop " +
                "writes or slow them.",
            "Put both under one PCIe switch, with ACS redirect off and iommu=pt, or use an "
            "AMD Zen or listed Xeon CPU. To try it as it is, have the card "
            "write to `gpup2p pin --size 1M --dump FILE`, and compare the bytes.");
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

void report_acs(Pair& pair, bool all_read) {
    const Path& path = pair.path;
    if (path.redirects.empty() && all_read && path.known)
        pair.add("acs", Level::fine, "ACS redirect is off along the path.");
    if (path.redirects.empty())
        return;
    std::string text;
    std::string parameter;
    for (const Function* port : path.redirects) {
        text += "ACS " + redirect_kinds(*port) + " redirect is on at " + name_of(*port) + ". ";
        parameter += (parameter.empty() ? "" : ";") + name_of(*port);
    }
    const std::string cure =
        "Turn ACS off in firmware, or boot with pci=disable_acs_redir=" + parameter +
        " (this weakens isolation between those devices).";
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

void report_numa(const Machine& machine, Pair& pair) {
    const int from = pair.peer->numa_node;
    const int to = pair.gpu->numa_node;
    if (!machine.system || !machine.system->numa_distance.contains({from, to}))
        return;
    pair.numa_distance = machine.system->numa_distance.at({from, to});
    const std::string distance = " (distance " + std::to_string(*pair.numa_distance) + ").";
    if (from == to)
        pair.add("numa", Level::fine, "Both are on NUMA node " + std::to_string(to) + distance);
    else // firmware reports 10 within a node, and 20 or more between sockets
        pair.add("numa", pair.numa_distance >= 20U ? Level::slow : Level::advice,
                 "The card is on NUMA node " + std::to_string(from) + " and the GPU on node " +
                     std::to_string(to) + distance,
                 "Move the card to a slot of the GPU's node.");
}

} // namespace

void examine_path(const Machine& machine, Pair& pair) {
    pair.path = trace(machine, pair);
    const bool all_read = report_unread(machine, pair);
    if (pair.path.known) {
        report_meeting(pair);
        report_iommu(machine, pair);
        report_numa(machine, pair);
    } else if (pair.peer && pair.gpu) {
        pair.add("path", Level::unknown,
                 "The dump is missing bridges above the card or the GPU, so the path is unknown.",
                 "Send the whole output of `" + dump_command + "`.");
    }
    report_acs(pair, all_read);
}

} // namespace doctor
