// SPDX-License-Identifier: MIT
// Selects the pairs of card and GPU to examine, runs each check on them, and ranks the results.
#include "report.hpp"

#include <algorithm>
#include <cstdio>
#include <pci/header.h>

namespace doctor {
namespace {

constexpr std::size_t max_pairs = 1024;
/// The longest real path, a chain of six Thunderbolt devices, has about half as many bridges.
constexpr unsigned max_depth = 32;

template <typename Test>
Chain functions_that(const Machine& machine, Test test) {
    Chain found;
    for (const Function& function : machine.functions)
        if (test(function))
            found.push_back(&function);
    return found;
}

Chain select(const Machine& machine, std::string_view selector, const std::string& option) {
    std::string id(selector);
    for (char& each : id)
        each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
    const auto address = p2p::PciAddress::parse(selector);
    if (!address && (id.size() != 9 || id[4] != ':' ||
                     id.find_first_not_of("0123456789abcdef:") != std::string::npos))
        throw BadInput(option + " names no PCI device: give an address such as 03:00.0, or " +
                       "vendor:device such as 10ee:9038");
    Chain found = functions_that(machine, [&](const Function& each) {
        return address ? each.address == *address : id_of(each) == id;
    });
    if (found.empty() && machine.system)
        throw BadInput("this machine has no " + id + ": `lspci -nn` lists its devices");
    if (found.empty())
        throw BadInput("the dump has no " + id + ": check " + option +
                       ", or if the dump is cut short, run `" + dump_command + "`");
    if (found.front()->secondary_bus)
        throw BadInput(id + " is a bridge: give " + option + " the card behind it");
    return found;
}

/// Returns the enabled cards. If there are none, returns every device that looks like an add-in
/// card.
Chain likely_peers(const Machine& machine, const Chain& gpus) {
    const auto part_of_gpu = [&](const Function& each) {
        return each.is_gpu() || std::any_of(gpus.begin(), gpus.end(), [&](const Function* gpu) {
                   p2p::PciAddress sibling = each.address;
                   sibling.function = gpu->address.function;
                   return sibling == gpu->address;
               });
    };
    Chain enabled =
        functions_that(machine, [&](const Function& each) { return !each.peer_node.empty(); });
    if (!enabled.empty())
        return enabled;
    return functions_that(machine, [&](const Function& each) {
        const unsigned base = each.device_class >> 8U;
        const bool plumbing = each.secondary_bus || base == PCI_BASE_CLASS_BRIDGE || base == 0x13;
        return !plumbing && !part_of_gpu(each) && (has_uplink(each) || machine.parent(each));
    });
}

void check_depth(const Machine& machine, const Function* device) {
    unsigned depth = 0;
    for (const Function* at = device; at != nullptr; at = machine.parent(*at)) {
        if (depth++ > max_depth)
            throw BadInput(name_of(*device) + " is behind more than " + std::to_string(max_depth) +
                           " bridges: check that the dump is of a real machine");
    }
}

void note_absence(const Machine& machine, Pair& pair, const std::string& what,
                  const std::string& option) {
    if (machine.system)
        pair.add("path", Level::fatal, "No " + what + " was found.",
                 "Check that `lspci` lists it, and name it with " + option + ".");
    else
        pair.add("path", Level::unknown,
                 "The dump contains no " + what + ", so the path is unknown.",
                 "Send the whole output of `" + dump_command + "`, or use " + option + ".");
}

void put_worst_first(Pair& pair) {
    std::stable_sort(pair.findings.begin(), pair.findings.end(),
                     [](const Finding& a, const Finding& b) { return a.level > b.level; });
}

Pair examine(const Machine& machine, const Function* peer, const Function* gpu,
             const Trial& trial) {
    Pair pair{.peer = peer, .gpu = gpu};
    if (!gpu)
        note_absence(machine, pair, "GPU", "--gpu");
    if (!peer)
        note_absence(machine, pair, "card", "--peer");
    examine_path(machine, pair);
    examine_links(pair);
    examine_devices(machine, pair);
    put_worst_first(pair);
    pair.hardware = pair.verdict();
    if (machine.system) {
        examine_setup(*machine.system, pair);
        examine_routes(*machine.system, pair, trial);
    } else {
        pair.add("setup", Level::advice, "A dump shows no kernel, driver or IOMMU mode.",
                 "Run `sudo gpup2p doctor` on that machine to check those too.");
    }
    put_worst_first(pair);
    return pair;
}

} // namespace

Report analyse(const Machine& machine, std::string_view peer, std::string_view gpu,
               const Trial& trial) {
    Chain gpus = gpu.empty() ? functions_that(machine, [](const auto& f) { return f.is_gpu(); })
                             : select(machine, gpu, "--gpu");
    Chain peers = peer.empty() ? likely_peers(machine, gpus) : select(machine, peer, "--peer");
    if (gpu.empty() && peers.size() == 1)
        std::erase(gpus, peers.front());
    for (Chain* chain : {&gpus, &peers})
        if (chain->empty())
            chain->push_back(nullptr);
    if (gpus.size() * peers.size() > max_pairs)
        throw BadInput("there are more than " + std::to_string(max_pairs) +
                       " pairs to check: choose with --peer and --gpu");
    for (const Chain* chain : {&gpus, &peers})
        for (const Function* device : *chain)
            check_depth(machine, device);

    Report report{.machine = &machine};
    for (const Function* each_peer : peers)
        for (const Function* each_gpu : gpus)
            if (each_peer != each_gpu || !each_peer)
                report.pairs.push_back(examine(machine, each_peer, each_gpu, trial));
    if (report.pairs.empty())
        throw BadInput("--peer and --gpu name the same device: name the card and the GPU");
    std::stable_sort(report.pairs.begin(), report.pairs.end(), [](const Pair& a, const Pair& b) {
        return std::pair(a.verdict(), a.hardware) < std::pair(b.verdict(), b.hardware);
    });
    return report;
}

std::string verdict_name(Level level) {
    constexpr std::array names{"works", "works", "works but slowly", "cannot tell",
                               "will not work"};
    return names.at(static_cast<std::size_t>(level));
}

std::string name_of(const Function& function) { return to_string(function.address); }

std::string id_of(const Function& function) {
    std::array<char, 16> text{};
    std::snprintf(text.data(), text.size(), "%04x:%04x", function.vendor, function.device);
    return text.data();
}

} // namespace doctor
