// SPDX-License-Identifier: MIT
// The results of analysing a Machine. A Report points into its Machine, which must outlive it.
#pragma once

#include "support/inventory/machine.hpp"

#include <functional>

namespace doctor {

using namespace inventory;

inline constexpr std::size_t max_functions = 4096;

/// The dump may be with or without hex bytes. Throws UsageError if it is not valid.
Machine read_dump(std::string_view bytes);

/// What lspci -v, -vv or -vvv says about a function below its first line.
struct Description {
    /// The registers that the text shows, and the driver and the NUMA node.
    Function function;
    std::vector<Region> regions;
};

/// `text` is those lines in lower case, with one space before each word and nothing else between
/// them. So it does not matter how they were indented or wrapped.
Description read_description(std::string_view text);

/// The severity of a finding, from least to most severe. A pair's worst finding is its verdict.
enum class Level { fine, advice, slow, unknown, fatal };

struct Finding {
    std::string topic;
    Level level = Level::fine;
    std::string text;
    std::string cure = {}; ///< the fix, which every level except `fine` has
};

struct Path {
    Chain peer; ///< the function, and then the bridges above it
    Chain gpu;
    bool known = false;               ///< both chains reach a root bus
    const Function* shared = nullptr; ///< the lowest bridge above both
    Chain redirects;                  ///< the functions on the path that have ACS redirect on
    bool through_host = false;        ///< traffic must pass the host bridge
    bool through_vmd = false;         ///< and, on its way there, Intel VMD
    const Function* host_bridge = nullptr;
    std::optional<bool> host_trusted; ///< Linux allows P2PDMA through this host bridge
    std::optional<bool> accepted;     ///< what pci_p2pdma_distance() would say
    Chain crossed;                    ///< the functions that traffic passes
};

struct RoutePrediction {
    p2p::Route route = p2p::Route::automatic;
    std::optional<bool> pins;
    std::string why;
    std::string cure = {};
    bool tried = false; ///< `pins` comes from a real pin
};

/// Pins a page of VRAM for the card, releases it, and returns the route that was used. Throws
/// p2p::Error if the pin fails. A saved report returns nothing for a pin that was not tried.
using Trial =
    std::function<std::optional<p2p::Route>(const Function& peer, const Function& gpu, p2p::Route)>;
/// The pin's address is never given to the card.
p2p::Route try_pin(const Function& peer, const Function& gpu, p2p::Route route);

/// The results for one card and one GPU. `peer` or `gpu` is null if the machine has no such device.
struct Pair {
    const Function* peer = nullptr;
    const Function* gpu = nullptr;
    Path path;
    std::optional<unsigned> payload;
    std::optional<double> ceiling; ///< GB/s
    std::optional<unsigned> numa_distance;
    std::vector<RoutePrediction> routes; ///< in order of ID; empty for a dump
    std::vector<Finding> findings;       ///< worst first
    p2p::detail::GpuRank rank;
    Level hardware = Level::fine; ///< the verdict without the software checks

    [[nodiscard]] Level verdict() const { return findings.front().level; }
    void add(std::string topic, Level level, std::string text, std::string cure = {}) {
        findings.push_back({std::move(topic), level, std::move(text), std::move(cure)});
    }
};

struct Report {
    const Machine* machine = nullptr;
    std::vector<Pair> pairs; ///< never empty; best first
    bool saved = false;      ///< the machine comes from the archive of `gpup2p report`

    [[nodiscard]] bool works() const { return pairs.front().verdict() <= Level::slow; }
};

/// `peer` and `gpu` are each a PCI address or vendor:device. An empty string selects every likely
/// device.
Report analyse(const Machine& machine, std::string_view peer, std::string_view gpu,
               const Trial& trial = {});

/// Fills in empty selectors from GPUP2P_PEER and GPUP2P_GPU, for the running machine.
void take_defaults(std::string& peer, std::string& gpu);

/// How much a function looks like a card that someone would use with gpup2p.
enum class Likeness { card, common_device, none };
Likeness likeness(const Machine& machine, const Function& function);
/// Returns the enabled cards. If there are none, returns the functions that look most like cards.
Chain likely_peers(const Machine& machine);
/// Leaves out management and emulated displays, unless there is no other GPU.
Chain likely_gpus(const Machine& machine);
p2p::detail::GpuRank rank(const Chain& peer, const Chain& gpu);

// The steps of analyse(), in order. The pair's two chains are set before the first.
void examine_path(const Machine& machine, Pair& pair);
void examine_platform(const Machine& machine, Pair& pair);
void examine_links(const Machine& machine, Pair& pair);
void examine_devices(const Machine& machine, Pair& pair);
void examine_routes(const System& system, Pair& pair, const Trial& trial);
void examine_setup(const System& system, Pair& pair);
/// Takes the place of the last two for a dump.
void examine_drivers(Pair& pair);

/// The text is at most 80 columns wide.
std::string to_text(const Report& report, bool colour);
std::string to_json(const Report& report);

// Formatting helpers that the findings and both output formats share.
std::string verdict_name(Level level);
std::string to_string(const LinkRate& rate);
std::string gigabytes_a_second(double rate);
/// Returns whether the function's link leads towards the host. Considering only such functions
/// counts each link once.
bool has_uplink(const Function& function);
bool same_bus(const Function& a, const Function& b);
/// Returns whether the machine is a dump of a virtual one, whose bridges mean nothing.
inline bool hides_path(const Machine& machine) {
    return !machine.system && !machine.hypervisor.empty();
}

} // namespace doctor
