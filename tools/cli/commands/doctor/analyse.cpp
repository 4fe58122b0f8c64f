// SPDX-License-Identifier: MIT
// Selects the pairs of card and GPU to examine, runs each check on them, and ranks the results.
#include "report.hpp"

#include <pci/header.h>

#include <algorithm>
#include <tuple>

namespace doctor {
namespace {

/// With more pairs than this, each card is examined with only its best GPUs.
constexpr std::size_t many_pairs = 64;
/// Limits on the work. A machine with 100 cards and 100 GPUs, all in switches, is well within them.
constexpr std::size_t max_ranking_steps = std::size_t{1} << 24U;
constexpr std::size_t max_examined_functions = std::size_t{1} << 16U;

/// If there is no function, the result is one empty chain.
std::vector<Chain> chains_of(const Machine& machine, const Chain& functions) {
    std::vector<Chain> chains(std::max<std::size_t>(functions.size(), 1));
    for (std::size_t i = 0; i < functions.size(); ++i)
        for (const Function* at = functions[i]; at; at = machine.parent(*at))
            chains[i].push_back(at);
    return chains;
}

void spend(std::size_t& budget, std::size_t steps) {
    if (steps > budget)
        throw UsageError(
            "there are too many cards and GPUs to check: choose with --peer and --gpu");
    budget -= steps;
}

/// Returns the pairs to examine, card by card, with each card's GPUs in order of rank.
std::vector<Pair> pair_up(const std::vector<Chain>& peers, const std::vector<Chain>& gpus) {
    std::size_t ranking = max_ranking_steps;
    std::size_t examining = max_examined_functions;
    const std::size_t most = std::max<std::size_t>(many_pairs / peers.size(), 1);
    std::vector<Pair> pairs;
    std::vector<std::pair<p2p::detail::GpuRank, const Chain*>> ranked;
    for (const Chain& peer : peers) {
        spend(ranking, gpus.size() * peer.size());
        ranked.clear();
        for (const Chain& gpu : gpus)
            if (peer.empty() || peer != gpu)
                ranked.emplace_back(rank(peer, gpu), &gpu);
        const auto kept = std::span(ranked).first(std::min(most, ranked.size()));
        std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(kept));
        for (const auto& [its_rank, gpu] : kept) {
            spend(examining, peer.size() + gpu->size());
            pairs.push_back({.peer = peer.empty() ? nullptr : peer.front(),
                             .gpu = gpu->empty() ? nullptr : gpu->front(),
                             .path = {peer, *gpu},
                             .rank = its_rank});
        }
    }
    return pairs;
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

/// lspci sorts by address, so a dump that was cut between two devices lacks the last buses. Returns
/// a bridge that must have a device on one of those, or null.
const Function* bridge_beyond_the_end(const Machine& machine) {
    if (machine.system || machine.functions.empty())
        return nullptr;
    const p2p::PciAddress last = machine.functions.back().address;
    const Chain found = machine.functions_that([&](const Function& each) {
        return each.address.domain == last.domain && each.secondary_bus > last.bus &&
               each.express && (each.express->link_active || each.is_type(PCI_EXP_TYPE_UPSTREAM));
    });
    return found.empty() ? nullptr : found.front();
}

void put_worst_first(Pair& pair) {
    std::ranges::stable_sort(pair.findings, std::greater(), &Finding::level);
}

void examine(const Machine& machine, Pair& pair, const Trial& trial) {
    if (!pair.gpu)
        note_absence(machine, pair, "GPU", "--gpu");
    if (!pair.peer)
        note_absence(machine, pair, "card", "--peer");
    examine_path(machine, pair);
    examine_platform(machine, pair);
    examine_links(machine, pair);
    examine_devices(machine, pair);
    put_worst_first(pair);
    pair.hardware = pair.verdict();
    if (machine.system) {
        examine_setup(*machine.system, pair);
        examine_routes(*machine.system, pair, trial);
        // A saved report must read the same after a change of the routes' priority.
        std::ranges::sort(pair.routes, {}, &RoutePrediction::route);
    } else {
        examine_drivers(pair);
    }
    put_worst_first(pair);
}

/// Advice does not count, so that among pairs that work the GPU's rank decides.
auto merit(const Pair& pair) {
    return std::tuple(pair.rank.kind >= p2p::detail::GpuKind::integrated,
                      std::max(pair.verdict(), Level::advice),
                      std::max(pair.hardware, Level::advice), pair.rank);
}

/// Says so if the best pair is not what a program would get by default.
void report_choice(Report& report) {
    Pair& best = report.pairs.front();
    const Pair* usual = &best;
    for (const Pair& pair : report.pairs)
        if (pair.peer == best.peer && (!report.machine->system || !pair.gpu->gpu_node.empty()) &&
            std::tie(pair.rank, pair.gpu) < std::tie(usual->rank, usual->gpu))
            usual = &pair;
    if (usual == &best)
        return;
    best.add("gpu", Level::advice,
             "Programs choose GPU " + name_of(*usual->gpu) + " for this card, and not this one.",
             "Set GPUP2P_GPU=" + name_of(*best.gpu) + " for them.");
    put_worst_first(best);
}

} // namespace

Report analyse(const Machine& machine, std::string_view peer, std::string_view gpu,
               const Trial& trial) {
    Chain gpus = gpu.empty() ? likely_gpus(machine) : select(machine, gpu, "--gpu");
    Chain peers = peer.empty() ? likely_peers(machine) : select(machine, peer, "--peer");
    if (gpu.empty() && peers.size() == 1)
        std::erase(gpus, peers.front());
    if (peer.empty() && gpus.size() == 1)
        std::erase(peers, gpus.front());

    Report report{&machine, pair_up(chains_of(machine, peers), chains_of(machine, gpus))};
    if (report.pairs.empty())
        throw UsageError("--peer and --gpu name the same device: name the card and the GPU");
    const Function* const dangling = bridge_beyond_the_end(machine);
    for (Pair& pair : report.pairs) {
        if (dangling)
            pair.add("input", peer.empty() || gpu.empty() ? Level::unknown : Level::advice,
                     "The dump ends before the device behind the bridge " + name_of(*dangling) +
                         ", so it is cut short, or Linux has not found that device.",
                     "Send the whole output of `" + dump_command +
                         "`, or name both devices with --peer and --gpu.");
        if (peer.empty() && pair.peer && pair.peer->peer_node.empty() &&
            likeness(machine, *pair.peer) == Likeness::common_device)
            pair.add("peer", Level::advice,
                     "Nothing looks like a capture card or an FPGA, so this storage, network or "
                     "system device stands in.",
                     "Name your card with --peer. If lspci does not list it, check its power and "
                     "that its bitstream loads before the machine starts.");
        examine(machine, pair, trial);
    }
    std::ranges::stable_sort(report.pairs, {}, merit);
    if (!gpus.empty())
        report_choice(report);
    return report;
}

std::string verdict_name(Level level) {
    constexpr std::array names{"works", "works", "works but slowly", "cannot tell",
                               "will not work"};
    return names.at(static_cast<std::size_t>(level));
}

bool same_bus(const Function& a, const Function& b) {
    return a.address.domain == b.address.domain && a.address.bus == b.address.bus;
}

} // namespace doctor
