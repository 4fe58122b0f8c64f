// SPDX-License-Identifier: MIT
// Checks what limits the path's throughput: link speeds, the payload size and logged PCIe errors.
#include "report.hpp"

#include <algorithm>
#include <cstdio>
#include <limits>
#include <pci/header.h>

namespace doctor {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

const Function* port_above(const Path& path, const Function* function) {
    for (const Chain* chain : {&path.peer, &path.gpu}) {
        const auto at = std::find(chain->begin(), chain->end(), function);
        if (at != chain->end() && at + 1 != chain->end())
            return at[1];
    }
    return nullptr;
}

bool below(const LinkRate& rate, const LinkRate& other) {
    return rate.generation < other.generation || rate.width < other.width;
}

std::string link_cure(const Pair& pair, const Function& function, const LinkRate& port) {
    const Express& own = *function.express;
    const LinkRate both{std::min(own.best_link.generation, port.generation),
                        std::min(own.best_link.width, port.width)};
    if (port.known() && !below(own.link, both))
        return "Its slot offers only " + to_string(port) + ": move it to a better one.";
    const Chain& gpu = pair.path.gpu;
    if (std::count(gpu.begin(), gpu.end(), &function) != 0 && own.link.width >= both.width)
        return "An idle GPU slows its link, so look again under load. If it stays slow, check the "
               "slot's speed in firmware.";
    return "Reseat it, and check risers and the slot's speed and bifurcation in firmware.";
}

/// `wanted` is the throughput that the card and the GPU could reach if only their own links limited
/// it.
void report_link(Pair& pair, const Function& function, unsigned payload, double wanted) {
    const Express& own = *function.express;
    const std::string runs = "The link of " + name_of(function) + " runs at " + to_string(own.link);
    const bool limits = own.link.ceiling(payload) < wanted && wanted != unlimited;
    const Level level = limits ? Level::slow : Level::advice;
    const Function* port = port_above(pair.path, &function);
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

void report_payload(Pair& pair) {
    unsigned set = ~0U;
    unsigned best = ~0U;
    for (const Function* function : pair.path.crossed)
        if (function->express) {
            set = std::min(set, function->express->payload);
            best = std::min(best, function->express->best_payload);
        }
    if (set == ~0U)
        return;
    pair.payload = set;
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
    std::string names;
    const auto add = [&](std::uint32_t bits, std::initializer_list<Name> known, const char* other) {
        for (const auto& [bit, name] : known) {
            if ((bits & bit) != 0)
                names += std::string(", ") + name;
            bits &= ~bit;
        }
        if (bits != 0)
            names += std::string(", ") + other;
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
        names += ", " + std::to_string(function.logged_errors) + " counted by Linux";
    return names.empty() ? names : names.substr(2);
}

} // namespace

void examine_links(Pair& pair) {
    report_payload(pair);
    const unsigned payload = pair.payload.value_or(128);
    double wanted = unlimited;
    for (const Function* end : {pair.peer, pair.gpu})
        if (end && has_uplink(*end) && end->express->best_link.known())
            wanted = std::min(wanted, end->express->best_link.ceiling(payload));

    double ceiling = unlimited;
    bool all_read = true;
    for (const Function* function : pair.path.crossed) {
        all_read = all_read && function->complete;
        // Traffic that is routed inside a switch does not use the switch's upstream link.
        if (has_uplink(*function) && (pair.path.through_host || function != pair.path.shared)) {
            ceiling = std::min(ceiling, function->express->link.ceiling(payload));
            report_link(pair, *function, payload, wanted);
        }
        if (const std::string errors = error_names(*function); !errors.empty())
            pair.add("aer", Level::advice,
                     name_of(*function) + " has logged errors: " + errors + ".",
                     "See whether `dmesg` shows more during a transfer. Corrected ones point to "
                     "the slot or a riser, others to the card's addresses or payload size.");
    }
    if (pair.path.known && all_read && ceiling != unlimited)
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
