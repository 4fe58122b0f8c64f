// SPDX-License-Identifier: MIT
#include "mi210/aql_packets.hpp"

#include "mi210/code_object.hpp"

#include <algorithm>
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

Scope acquire_scope(Words packet) { return Scope(field(packet[0], 9, 2)); }
Scope release_scope(Words packet) { return Scope(field(packet[0], 11, 2)); }

std::string to_string(Scope scope) {
    return std::array{"none", "agent", "system"}.at(std::size_t(scope));
}

} // namespace

bool Processor::run_kernel(const AddressSpace& memory, const shader::Surroundings& surroundings,
                           Words packet, const shader::Origin& origin) {
    if (!kernel_)
        name_ = kernel_name(memory, pair(packet, 8));
    try {
        if (!kernel_) {
            kernel_.emplace(memory, packet, origin);
            std::ranges::copy(packet, kernel_packet_.begin());
            // Every dispatch invalidates the compute units' own caches.
            surroundings.caches->acquire(std::max(acquire_scope(packet), Scope::agent));
        }
        if (!kernel_->resume(memory, surroundings))
            return false;
    } catch (const std::runtime_error& error) {
        throw std::runtime_error("the kernel " + name_ + " failed: " + error.what());
    }
    kernel_.reset();
    return true;
}

std::optional<Processor::Done> Processor::process(const AddressSpace& memory,
                                                  const shader::Surroundings& surroundings,
                                                  Words packet, const shader::Origin& origin,
                                                  u64 now) {
    const u32 type = field(packet[0], 0, 8);
    const u32 format = field(packet[0], 16, 8);
    Caches& caches = *surroundings.caches;
    if (kernel_ && !std::ranges::equal(packet, kernel_packet_))
        kernel_.reset(); // its process has died, and another has the queue
    if (!kernel_)
        start_ = now;
    if (type == dispatch) {
        if (!run_kernel(memory, surroundings, packet, origin))
            return std::nullopt;
    } else if (type == barrier_and || (type == vendor && format == barrier_value)) {
        if (!(type == barrier_and ? dependencies_are_met : value_is_met)(memory, packet))
            return std::nullopt;
        name_ = "barrier";
        caches.acquire(acquire_scope(packet));
    } else if (type == vendor && format == pm4_buffer) {
        name_ = "pm4"; // ROCr sends these only to flush all caches, after it has loaded code
        caches.acquire(Scope::system);
    } else {
        throw std::runtime_error("unknown AQL packet " + hex(packet[0]));
    }
    caches.release(release_scope(packet));
    return Done{name_ + " acquire " + to_string(acquire_scope(packet)) + " release " +
                    to_string(release_scope(packet)),
                start_};
}

} // namespace mi210::aql
