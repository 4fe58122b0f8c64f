// SPDX-License-Identifier: MIT
// Checks what limits the path's throughput: link speeds, the payload size and logged PCIe errors.
#include "report.hpp"

#include <pci/header.h>

#include <algorithm>
#include <cstdio>
#include <limits>

namespace doctor {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Thunderbolt 3 carries this much PCIe traffic in GB/s, and later versions more.
constexpr double least_tunnel_rate = 2.5;

/// Returns whether the function's link is a wire that leads towards the host.
bool has_real_uplink(const Function& function) {
    return has_uplink(function) && !function.behind_gpu_switch && !function.tunnelled;
}

/// Returns the function whose link is that of the device's slot, or null.
const Function* edge_of(const Chain& chain) {
    if (chain.empty())
        return nullptr;
    return chain.at(chain.front()->behind_gpu_switch ? 2 : 0);
}

bool below(const LinkRate& rate, const LinkRate& other) {
    return rate.generation < other.generation || rate.width < other.width;
}

std::string link_cure(const Pair& pair, const Function& function, const LinkRate& port) {
    const Express& own = *function.express;
    const LinkRate both{std::min(own.best_link.generation, port.generation),
                        std::min(own.best_link.width, port.width)};
    const Chain& chain = has(pair.path.gpu, &function) ? pair.path.gpu : pair.path.peer;
    if (port.known() && !below(own.link, both))
        return std::ranges::any_of(chain, &Function::tunnelled)
                   ? "Its enclosure offers only " + to_string(port) + ": for more, use a slot."
                   : "Its slot offers only " + to_string(port) + ": move it to a better one.";
    const std::string reseat = "check risers and the slot's speed and bifurcation in firmware.";
    if (&function == edge_of(pair.path.gpu))
        return "An idle GPU slows its link and can drop lanes, so look again under load. If it "
               "stays slow, " +
               reseat;
    return "Reseat it, and " + reseat;
}

/// `wanted` is the throughput that the card and the GPU could reach if only their own links limited
/// it.
void report_link(const Machine& machine, Pair& pair, const Function& function, unsigned payload,
                 double wanted) {
    const Express& own = *function.express;
    const std::string runs =
        "The link of " + name_of(function) +
        (&function != pair.gpu && &function == edge_of(pair.path.gpu) ? ", the GPU's own port,"
                                                                      : "") +
        " runs at " + to_string(own.link);
    const bool limits = own.link.ceiling(payload) < wanted && wanted != unlimited;
    const Level level = limits ? Level::slow : Level::advice;
    const Function* port = machine.parent(function);
    if (below(own.link, own.best_link))
        pair.add("link", level, runs + ", and could do " + to_string(own.best_link) + ".",
                 link_cure(pair, function,
                           port && port->express ? port->express->best_link : LinkRate{}));
    else if (limits)
        pair.add("link", level, runs + ", its best, but less than the card and GPU can do.",
                 "Use slots that are not behind this bridge.");
    else
        pair.add("link", Level::fine, runs + ", its best.");
}

void report_tunnel(Pair& pair, const Chain& chain, const std::string& who, double wanted) {
    const auto tunnel = std::ranges::find_if(chain, &Function::tunnelled);
    if (tunnel == chain.end() || !has(pair.path.crossed, *tunnel))
        return;
    pair.add("link",
             wanted > least_tunnel_rate && wanted != unlimited ? Level::slow : Level::advice,
             who + " is behind Thunderbolt or USB4, at " + name_of(**tunnel) +
                 ". The speed that a tunnel's ports show is nominal. Thunderbolt 3 carries about " +
                 "2.5 GB/s, with more latency than a slot.",
             "Measure it with `gpup2p capture`, or use a PCIe slot.");
}

void report_payload(const Machine& machine, Pair& pair) {
    unsigned set = ~0U;
    unsigned best = ~0U;
    for (const Function* function : pair.path.crossed)
        if (function->express && function->express->payload != 0) {
            set = std::min(set, function->express->payload);
            best = std::min(best, function->express->best_payload);
        }
    if (set == ~0U)
        return;
    pair.payload = set;
    if (hides_path(machine) || (pair.peer && pair.peer->lost_bars))
        return;
    const std::string text = "The payload size is " + std::to_string(set) + " bytes";
    if (pair.peer && pair.peer->express && pair.peer->express->payload > set)
        pair.add("payload", Level::advice,
                 text + " on the way, but the card may send " +
                     std::to_string(pair.peer->express->payload) +
                     ". Such writes are dropped unless the host bridge splits them.",
                 "Boot with pci=pcie_bus_peer2peer, which sets 128 bytes everywhere.");
    else if (set < best && pair.path.known)
        pair.add("payload", Level::advice, text + ", and could be " + std::to_string(best) + ".",
                 "Raise the maximum payload in firmware, or boot with pci=pcie_bus_safe.");
    else
        pair.add("payload", Level::fine, text + ".");
}

std::string error_names(const Function& function) {
    using Name = std::pair<std::uint32_t, const char*>;
    std::vector<std::string> names;
    const auto add = [&](std::uint32_t bits, std::initializer_list<Name> known, const char* other) {
        for (const auto& [bit, name] : known) {
            if ((bits & bit) != 0)
                names.emplace_back(name);
            bits &= ~bit;
        }
        if (bits != 0)
            names.emplace_back(other);
    };
    add(function.uncorrected_errors,
        {{PCI_ERR_UNC_POISON_TLP, "poisoned packet"},
         {PCI_ERR_UNC_COMP_TIME, "completion timeout"},
         {PCI_ERR_UNC_COMP_ABORT, "completer abort"},
         {PCI_ERR_UNC_MALF_TLP, "malformed packet"},
         {PCI_ERR_UNC_UNSUP, "unsupported request"},
         {PCI_ERR_UNC_ACS_VIOL, "ACS violation"}},
        "an uncorrectable error");
    // Probing the bus at boot sets the advisory bit on healthy machines.
    add(function.corrected_errors & ~unsigned{PCI_ERR_COR_REP_ANFE},
        {{PCI_ERR_COR_RCVR, "receiver error"},
         {PCI_ERR_COR_BAD_TLP | PCI_ERR_COR_BAD_DLLP, "bad packet"},
         {PCI_ERR_COR_REP_ROLL | PCI_ERR_COR_REP_TIMER, "replay"}},
        "a corrected error");
    if (function.logged_errors != 0)
        names.push_back(std::to_string(function.logged_errors) + " counted by Linux");
    return joined(names, ", ");
}

} // namespace

void examine_links(const Machine& machine, Pair& pair) {
    const Path& path = pair.path;
    report_payload(machine, pair);
    const unsigned payload = pair.payload.value_or(128);
    double wanted = unlimited;
    for (const Function* edge : {edge_of(path.peer), edge_of(path.gpu)})
        if (edge && has_real_uplink(*edge) && edge->express->best_link.known())
            wanted = std::min(wanted, edge->express->best_link.ceiling(payload));
    report_tunnel(pair, path.peer, "The card", wanted);
    report_tunnel(pair, path.gpu, "The GPU", wanted);

    double ceiling = unlimited;
    double unknown_above = unlimited; // no ceiling is given that an unknown link might not reach
    for (const Function* function : path.crossed) {
        // Traffic that is routed inside a switch does not use the switch's upstream link.
        const bool used = path.through_host || function != path.shared;
        if (used && has_real_uplink(*function) && !hides_path(machine)) {
            ceiling = std::min(ceiling, function->express->link.ceiling(payload));
            report_link(machine, pair, *function, payload, wanted);
        }
        if (used && function->tunnelled)
            unknown_above = std::min(unknown_above, least_tunnel_rate);
        // Behind such a bridge is a conventional PCI bus.
        if (!function->complete || function->is_type(PCI_EXP_TYPE_PCI_BRIDGE))
            unknown_above = 0;
        if (const std::string errors = error_names(*function); !errors.empty())
            pair.add("aer", Level::advice,
                     name_of(*function) + " has logged errors: " + errors + ".",
                     "See whether `dmesg` shows more during a transfer. Corrected ones point to "
                     "the slot or a riser, others to the card's addresses or payload size.");
    }
    if (path.known && ceiling < unknown_above)
        pair.ceiling = ceiling;
}

bool has_uplink(const Function& function) {
    if (!function.express || !function.express->link.known())
        return false;
    const unsigned type = function.express->type;
    return type == PCI_EXP_TYPE_ENDPOINT || type == PCI_EXP_TYPE_LEG_END ||
           type == PCI_EXP_TYPE_UPSTREAM || type == PCI_EXP_TYPE_PCI_BRIDGE;
}

std::string to_string(const LinkRate& rate) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%g GT/s x%u", rate.gigatransfers(), rate.width);
    return text.data();
}

std::string gigabytes_a_second(double rate) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.2f GB/s", rate);
    return text.data();
}

} // namespace doctor
