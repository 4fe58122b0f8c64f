// SPDX-License-Identifier: MIT
#include "mi210/aql_packets.hpp"

#include "mi210/kernels.hpp"

#include <array>

namespace mi210::aql {

namespace {

enum Type : u32 { vendor = 0, dispatch = 2, barrier_and = 3 };
enum VendorFormat : u32 { pm4_buffer = 1, barrier_value = 2 };

bool dependencies_are_met(const AddressSpace& memory, Words packet) {
    for (std::size_t at = 2; at < 12; at += 2) {
        if (pair(packet, at) != 0 && memory.get<u64>(pair(packet, at) + signal_value) != 0)
            return false;
    }
    return true;
}

bool value_is_met(const AddressSpace& memory, Words packet) {
    if (pair(packet, 2) == 0)
        return true;
    const u64 mask = pair(packet, 6);
    const auto value = std::int64_t(memory.get<u64>(pair(packet, 2) + signal_value) & mask);
    const auto reference = std::int64_t(pair(packet, 4));
    const std::array conditions = {value == reference, value != reference, value < reference,
                                   value >= reference};
    return conditions.at(packet[8]);
}

} // namespace

std::optional<std::string> process(const AddressSpace& memory, Words packet) {
    const u32 type = field(packet[0], 0, 8);
    const u32 format = field(packet[0], 16, 8);
    std::string name = "barrier";
    bool done = true;
    if (type == dispatch) {
        name = kernel_name(memory, pair(packet, 8));
        done = stand_in(name, memory, pair(packet, 10), packet[3]);
    } else if (type == barrier_and) {
        done = dependencies_are_met(memory, packet);
    } else if (type == vendor && format == barrier_value) {
        done = value_is_met(memory, packet);
    } else if (type == vendor && format == pm4_buffer) {
        name = "pm4"; // ROCr sends these only to flush caches, and there are none
    } else {
        throw std::runtime_error("unknown AQL packet " + hex(packet[0]));
    }
    if (!done)
        return std::nullopt;
    constexpr std::array scopes = {"none", "agent", "system"};
    return name + " acquire " + scopes.at(field(packet[0], 9, 2)) + " release " +
           scopes.at(field(packet[0], 11, 2));
}

} // namespace mi210::aql
