// SPDX-License-Identifier: MIT
// The command processor's AQL packets, which ROCm's queues carry.
#include "mi210/gpu.hpp"
#include "mi210/kernels.hpp"

namespace mi210 {

namespace {

enum Type : u32 { vendor, invalid, dispatch, barrier_and };
enum VendorFormat : u32 { pm4_buffer = 1, barrier_value = 2 };

constexpr u32 packet_words = 16;

/// Offsets in amd_signal_t.
namespace signal {
constexpr u64 value = 8;
constexpr u64 mailbox = 16;
constexpr u64 event = 24;
constexpr u64 start_time = 32;
constexpr u64 end_time = 40;
} // namespace signal

bool dependencies_are_met(const VirtualMemory& memory, Words packet) {
    for (std::size_t at = 2; at < 12; at += 2) {
        if (pair(packet, at) != 0 && memory.get<u64>(pair(packet, at) + signal::value) != 0)
            return false;
    }
    return true;
}

bool value_is_met(const VirtualMemory& memory, Words packet) {
    if (pair(packet, 2) == 0)
        return true;
    const u64 mask = pair(packet, 6);
    const auto value = std::int64_t(memory.get<u64>(pair(packet, 2) + signal::value) & mask);
    const auto reference = std::int64_t(pair(packet, 4));
    const std::array conditions = {value == reference, value != reference, value < reference,
                                   value >= reference};
    return conditions.at(packet[8]);
}

/// What the packet was, for the record; nothing if it must wait.
std::optional<std::string> process(const VirtualMemory& memory, Words packet) {
    const u32 type = field(packet[0], 0, 8);
    const u32 format = field(packet[0], 16, 8);
    const auto once = [](bool done, const std::string& name) {
        return done ? std::optional(name) : std::nullopt;
    };
    if (type == dispatch) {
        const std::string name = kernel_name(memory, pair(packet, 8));
        return once(stand_in(name, memory, pair(packet, 10), packet[3]), name);
    }
    if (type == barrier_and)
        return once(dependencies_are_met(memory, packet), "barrier");
    if (type == vendor && format == barrier_value)
        return once(value_is_met(memory, packet), "barrier");
    // ROCr sends these only to flush caches, which the model lacks.
    if (type == vendor && format == pm4_buffer)
        return "pm4";
    throw std::runtime_error("unknown AQL packet " + hex(packet[0]));
}

void complete(const Gpu& gpu, const Queue& queue, const VirtualMemory& memory, u64 at, u64 start) {
    // The owner may free the signal as soon as its value falls.
    const u64 mailbox = memory.get<u64>(at + signal::mailbox);
    const u32 event = memory.get<u32>(at + signal::event);
    memory.put(at + signal::start_time, start);
    memory.put(at + signal::end_time, ticks(gpu.host));
    memory.put(at + signal::value, memory.get<u64>(at + signal::value) - 1);
    if (mailbox != 0) {
        memory.put(mailbox, u64{event});
        gpu.end_of_pipe(queue, event);
    }
}

} // namespace

bool execute_aql(Gpu& gpu, const Queue& queue, Stream& stream) {
    const VirtualMemory& memory = stream.memory;
    // The header is written last, so it is read first.
    if (field(stream.peek(1)[0], 0, 8) == invalid)
        return false;
    const std::vector<u32> packet = stream.peek(packet_words);
    const u64 start = ticks(gpu.host);
    const std::optional<std::string> name = process(memory, packet);
    if (!name)
        return false;
    gpu.control.record("queue " + hex(queue.ring) + " " + describe_packet(*name, packet[0]));

    memory.put(stream.start + stream.position % stream.size, std::uint16_t{invalid});
    stream.skip(packet_words);
    if (const u64 completion = pair(packet, 14))
        complete(gpu, queue, memory, completion, start);
    return true;
}

} // namespace mi210
