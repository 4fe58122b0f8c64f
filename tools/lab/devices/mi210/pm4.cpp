// SPDX-License-Identifier: MIT
// The command processor's PM4 packets: on amdgpu's compute rings, its KIQ, and KFD's scheduler.
#include "mi210/gpu.hpp"

namespace mi210 {

namespace {

enum Opcode : u32 {
    nop = 0x10,
    write_data = 0x37,
    wait_reg_mem = 0x3C,
    indirect_buffer = 0x3F,
    copy_data = 0x40,
    release_mem = 0x49,
    acquire_mem = 0x58,
    set_uconfig_reg = 0x79,
    invalidate_tlbs = 0x98,
    set_resources = 0xA0,
    map_process = 0xA1,
    map_queues = 0xA2,
    unmap_queues = 0xA3,
    query_status = 0xA4,
    run_list = 0xA5,
};

constexpr u32 type_3 = 3;
/// The count field of a NOP that consists of only its header.
constexpr u32 no_body = 0x3FFF;

[[noreturn]] void unknown(Words packet) {
    throw std::runtime_error("unknown PM4 packet " + hex(packet[0]) +
                             (packet.size() > 1 ? " " + hex(packet[1]) : ""));
}

void write(Gpu& gpu, const VirtualMemory& memory, Words packet) {
    constexpr u32 to_register = 0;
    if (field(packet[1], 8, 4) != to_register)
        memory.write(pair(packet, 2), std::as_bytes(packet.subspan(4)));
    else if (packet.size() == 5)
        gpu.write_register(packet[2], packet[4]);
    else
        unknown(packet);
}

/// A wait on a register is for a flush or an invalidation, which the model completes immediately.
bool wait(Gpu& gpu, const VirtualMemory& memory, Words packet) {
    const bool in_memory = bit(packet[1], 4);
    const bool writes_first = bit(packet[1], 6);
    if (in_memory)
        return compare(field(packet[1], 0, 3), memory.get<u32>(pair(packet, 2)) & packet[5],
                       packet[4]);
    if (writes_first)
        gpu.write_register(packet[2], packet[4]);
    return true;
}

void release(const Gpu& gpu, const Queue& queue, const VirtualMemory& memory, Words packet) {
    enum Data : u32 { none, low_word, both_words };
    const u32 data = field(packet[2], 29, 3);
    if (data == low_word)
        memory.put(pair(packet, 3), packet[5]);
    else if (data == both_words)
        memory.put(pair(packet, 3), pair(packet, 5));
    else if (data != none)
        unknown(packet);
    if (field(packet[2], 24, 3) != 0)
        gpu.end_of_pipe(queue, packet[7]);
}

void map(Gpu& gpu, Words packet) {
    constexpr u32 first_sdma = 2;
    const VirtualMemory kernel(gpu.memory);
    const u32 control = packet[1];
    const bool extended_sdma = field(control, 2, 2) != 0;
    const bool for_process = field(control, 4, 2) != 0;
    const u32 engine = field(control, 26, 3);
    const u64 descriptor = pair(packet, 3);

    Queue queue;
    u64 write_pointer = pair(packet, 5);
    if (extended_sdma || engine == first_sdma || engine == first_sdma + 1) {
        queue = Queue::from_sdma_ring(kernel.get<std::array<u32, sdma_ring::count>>(descriptor),
                                      extended_sdma ? engine : engine - first_sdma);
    } else {
        const auto hqd =
            kernel.get<std::array<u32, hqd::count>>(descriptor + hqd::offset_in_mqd * sizeof(u32));
        queue = Queue::from_hqd(hqd);
        const u32 microengine = field(control, 18, 1) + 1;
        queue.id = field(control, 13, 3) << 4U | microengine << 2U | field(control, 16, 2);
        write_pointer = pair(hqd, hqd::wptr_poll_addr);
    }
    // KFD unmaps and remaps all of its queues on every change, so resume at the saved pointers.
    if (for_process) {
        queue.pasid = gpu.queues.current_pasid;
        queue.root = gpu.queues.current_root;
        const VirtualMemory process(gpu.memory, queue.root);
        queue.read = process.get<u64>(queue.read_report);
        queue.written = process.get<u64>(write_pointer);
    }
    gpu.queues.map(field(packet[2], 2, 26), queue);
}

void unmap(Gpu& gpu, Words packet) {
    enum Selection : u32 { by_doorbell, by_process };
    gpu.queues.unmap([&](u32 doorbell, const Queue& queue) {
        switch (field(packet[1], 4, 2)) {
        case by_doorbell:
            return doorbell == field(packet[2], 2, 26);
        case by_process:
            return queue.pasid == field(packet[2], 0, 16);
        default:
            return queue.pasid != 0;
        }
    });
}

Stream buffer_of(Words packet, const VirtualMemory& memory) {
    return {memory, pair(packet, 1) & ~u64{3}, field(packet[3], 0, 20) * sizeof(u32)};
}

} // namespace

bool execute_pm4(Gpu& gpu, const Queue& queue, Stream& stream) {
    const u32 header = stream.peek(1)[0];
    const u32 opcode = field(header, 8, 8);
    const u32 count = field(header, 16, 14);
    const u32 length = count == no_body ? 1 : count + 2;
    const std::vector<u32> packet = stream.peek(opcode == nop ? 1 : length);
    if (field(header, 30, 2) != type_3)
        unknown(packet);

    const VirtualMemory& memory = stream.memory;
    switch (opcode) {
    case nop:
    case acquire_mem:
    case invalidate_tlbs:
    case set_resources:
        break;
    case write_data:
        write(gpu, memory, packet);
        break;
    case wait_reg_mem:
        if (!wait(gpu, memory, packet))
            return false;
        break;
    case indirect_buffer:
        execute_all(execute_pm4, gpu, queue,
                    buffer_of(packet, gpu.view(reg::gc_page_table_base, field(packet[3], 24, 4))));
        break;
    case copy_data: // amdgpu uses it only to read a register
        memory.put(pair(packet, 4), gpu.read_register(packet[2]));
        break;
    case release_mem:
        release(gpu, queue, memory, packet);
        break;
    case set_uconfig_reg:
        gpu.write_register(reg::uconfig_start + packet[1], packet[2]);
        break;
    case map_process:
        gpu.queues.current_pasid = field(packet[1], 0, 16);
        gpu.queues.current_root = pair(packet, 2);
        break;
    case map_queues:
        map(gpu, packet);
        break;
    case unmap_queues:
        unmap(gpu, packet);
        break;
    case query_status:
        memory.put(pair(packet, 3), pair(packet, 5));
        break;
    case run_list:
        // A chained run list loops back to its start. KFD uses it when queues are oversubscribed.
        if (const bool chained = bit(packet[3], 20); !chained)
            execute_all(execute_pm4, gpu, queue, buffer_of(packet, memory));
        break;
    default:
        unknown(packet);
    }
    stream.skip(length);
    return true;
}

} // namespace mi210
