// SPDX-License-Identifier: MIT
// Checks what surrounds the PCIe path: a hypervisor, Intel VMD, and the NUMA nodes.
#include "report.hpp"

namespace doctor {
namespace {

void report_hypervisor(const Machine& machine, Pair& pair) {
    const std::string text = "This is a virtual machine (" + machine.hypervisor +
                             "), so its bridges, payload size and CPU are not the real ones.";
    // On the running machine, a trial pin still says much.
    pair.add("path", machine.system ? Level::advice : Level::unknown, text,
             "For the real path, run `" + dump_command + "` on the host, and check that dump.");
}

/// Names the VMD controller, if the machine has just one. A dump does not show which of several has
/// a given domain.
std::string vmd_controller(const Machine& machine) {
    const Chain found = machine.functions_that([](const Function& each) {
        return each.vendor == intel && (each.driver == "vmd" || each.mentions("volume management"));
    });
    return found.size() == 1 ? " (" + name_of(*found.front()) + ")" : "";
}

void report_vmd(const Machine& machine, Pair& pair) {
    const bool card = pair.peer->behind_vmd();
    const std::string who = !card                    ? "The GPU is"
                            : pair.gpu->behind_vmd() ? "The card and the GPU are"
                                                     : "The card is";
    pair.add("path", Level::unknown,
             who + " behind Intel VMD" + vmd_controller(machine) +
                 ", which puts its ports in a PCI domain of its own and relays their requests.",
             "Turn VMD off in firmware, at least for that slot, and check again. A system that "
             "boots from Intel's RAID needs it.");
}

bool has_amd_socket(const Machine& machine, unsigned number) {
    const Function* fabric = machine.find({0, 0, static_cast<std::uint8_t>(0x18 + number), 3});
    return fabric && fabric->vendor == amd;
}

/// A dump shows no distances. Two nodes are two sockets, unless an AMD machine has only one.
bool has_a_node_for_each_socket(const Machine& machine) {
    if (has_amd_socket(machine, 0) && !has_amd_socket(machine, 1))
        return false;
    return std::ranges::max_element(machine.functions, {}, &Function::numa_node)->numa_node == 1;
}

void report_numa(const Machine& machine, Pair& pair) {
    const int from = pair.peer->numa_node;
    const int to = pair.gpu->numa_node;
    if (!machine.system && (from < 0 || to < 0) && has_amd_socket(machine, 1) &&
        !same_bus(*pair.path.peer.back(), *pair.path.gpu.back()))
        pair.add("numa", Level::advice,
                 "The machine has several sockets or dies, and the dump has no NUMA node lines. "
                 "Traffic between sockets is slower.",
                 "`" + dump_command + "` shows the nodes.");
    if (machine.system ? !machine.system->numa_distance.contains({from, to}) : from < 0 || to < 0)
        return;
    if (machine.system)
        pair.numa_distance = machine.system->numa_distance.at({from, to});
    const std::string distance =
        pair.numa_distance ? " (distance " + std::to_string(*pair.numa_distance) + ")." : ".";
    if (from == to)
        return pair.add("numa", Level::fine,
                        "Both are on NUMA node " + std::to_string(to) + distance);
    // Firmware reports 10 within a node, and 20 or more between sockets.
    const bool far =
        machine.system ? pair.numa_distance >= 20U : has_a_node_for_each_socket(machine);
    pair.add("numa", far ? Level::slow : Level::advice,
             "The card is on NUMA node " + std::to_string(from) + " and the GPU on node " +
                 std::to_string(to) + distance,
             "Move the card to a slot of the GPU's node.");
}

} // namespace

void examine_platform(const Machine& machine, Pair& pair) {
    if (!machine.hypervisor.empty())
        report_hypervisor(machine, pair);
    if (!pair.peer || !pair.gpu)
        return;
    if (pair.path.through_vmd)
        report_vmd(machine, pair);
    report_numa(machine, pair);
}

} // namespace doctor
