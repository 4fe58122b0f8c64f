// SPDX-License-Identifier: MIT
// Executes the command processor's AQL queues, which ROCm uses.
#include "mi210/aql_packets.hpp"
#include "mi210/gpu.hpp"

namespace mi210 {

namespace {

using namespace aql;

void complete(const Gpu& gpu, const Queue& queue, const VirtualMemory& memory, u64 at, u64 start) {
    // Read these first: the owner may free the signal as soon as its value is decremented.
    const u64 mailbox = memory.get<u64>(at + signal_mailbox);
    const u32 event = memory.get<u32>(at + signal_event);
    memory.put(at + signal_start_time, start);
    memory.put(at + signal_end_time, ticks(gpu.host));
    memory.put(at + signal_value, memory.get<u64>(at + signal_value) - 1);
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
    const u64 address = stream.start + stream.position % stream.size;
    const shader::Origin origin = {address, queue.read_report - queue_read_pointer, queue.read};
    const shader::Surroundings surroundings = {&gpu.memory.caches,
                                               [&](u32 event) { gpu.end_of_pipe(queue, event); }};
    const auto done =
        queue.processor->process(memory, surroundings, packet, origin, ticks(gpu.host));
    if (!done)
        return false;
    gpu.control.record("queue " + hex(queue.ring) + " " + done->line);

    memory.put(address, invalid);
    stream.skip(packet_words);
    if (const u64 completion = completion_of(packet))
        complete(gpu, queue, memory, completion, done->start);
    return true;
}

} // namespace mi210
