// SPDX-License-Identifier: MIT
// The copy engines (SDMA), which clear and move buffers, write page tables, and copy for programs.
#include "mi210/gpu.hpp"

namespace mi210 {

namespace {

/// The low 16 bits of a packet's header: the opcode, with the sub-opcode in the byte above it.
enum Opcode : u32 {
    nop = 0x00,
    copy_linear = 0x01,
    write_linear = 0x02,
    indirect = 0x04,
    fence = 0x05,
    trap = 0x06,
    poll = 0x08,
    atomic = 0x0A,
    constant_fill = 0x0B,
    generate_entries = 0x0C,
    register_write = 0x0E,
    global_timestamp = 0x020D,
    copy_window = 0x0401,
};

[[noreturn]] void unknown(u32 header) {
    throw std::runtime_error("unknown SDMA packet " + hex(header));
}

u32 length_of(const Stream& stream) {
    static const std::map<u32, u32> fixed = {
        {copy_linear, 7},    {indirect, 6},         {fence, 4},         {trap, 2},
        {poll, 6},           {atomic, 8},           {constant_fill, 5}, {generate_entries, 10},
        {register_write, 3}, {global_timestamp, 3}, {copy_window, 13}};
    const u32 header = stream.peek(1)[0];
    const u32 opcode = field(header, 0, 16);
    if (opcode == nop)
        return 1 + field(header, 16, 14);
    if (opcode == write_linear)
        return 5 + field(stream.peek(4)[3], 0, 20);
    if (!fixed.contains(opcode))
        unknown(header);
    return fixed.at(opcode);
}

void fill(const VirtualMemory& memory, Words packet) {
    const u32 count = field(packet[4], 0, 30);
    if (const bool by_words = field(packet[0], 30, 2) != 0; by_words)
        memory.fill(pair(packet, 1), packet[3], (count / sizeof(u32) + 1) * sizeof(u32));
    else
        memory.fill(pair(packet, 1), field(packet[3], 0, 8) * 0x01010101U, count + 1);
}

/// Copies a box of elements between two pitched arrays. Pitches and sizes are stored less one.
void copy_box(const VirtualMemory& memory, Words packet) {
    const u32 element_shift = field(packet[0], 29, 3);
    const auto row_of = [&](Words side, u64 y, u64 z) {
        const u64 element = field(side[2], 0, 14) +
                            (field(side[2], 16, 14) + y) * (field(side[3], 13, 19) + 1) +
                            (field(side[3], 0, 11) + z) * (field(side[4], 0, 28) + 1);
        return pair(side, 0) + (element << element_shift);
    };
    for (u64 z = 0; z <= field(packet[12], 0, 11); ++z) {
        for (u64 y = 0; y <= field(packet[11], 16, 14); ++y)
            memory.copy(row_of(packet.subspan(6), y, z), row_of(packet.subspan(1), y, z),
                        (field(packet[11], 0, 14) + 1) << element_shift);
    }
}

void write_page_table(const VirtualMemory& memory, Words packet) {
    const u64 flags = pair(packet, 3);
    std::vector<u64> entries(field(packet[9], 0, 19) + 1);
    for (u64 i = 0; i < entries.size(); ++i)
        entries[i] = flags | (pair(packet, 5) + i * pair(packet, 7));
    memory.write(pair(packet, 1), std::as_bytes(std::span(entries)));
}

void raise_trap(const Gpu& gpu, const Queue& queue, u32 context) {
    constexpr std::array<u32, 5> clients = {8, 9, 1, 4, 5};
    constexpr u32 trap_source = 224;
    gpu.interrupts.raise({clients.at(queue.id), trap_source, 0, queue.pasid, context});
}

} // namespace

bool execute_sdma(Gpu& gpu, const Queue& queue, Stream& stream) {
    const u32 length = length_of(stream);
    const std::vector<u32> packet = stream.peek(length);
    const u32 header = packet[0];
    const VirtualMemory& memory = stream.memory;
    switch (field(header, 0, 16)) {
    case copy_linear:
        memory.copy(pair(packet, 5), pair(packet, 3), field(packet[1], 0, 30) + u64{1});
        break;
    case copy_window:
        copy_box(memory, packet);
        break;
    case write_linear:
        memory.write(pair(packet, 1), std::as_bytes(Words(packet).subspan(4)));
        break;
    case indirect:
        execute_all(execute_sdma, gpu, queue,
                    {gpu.view(reg::mm_page_table_base, field(header, 16, 4)), pair(packet, 1),
                     packet[3] * sizeof(u32)});
        break;
    case fence:
        memory.put(pair(packet, 1), packet[3]);
        break;
    case trap:
        raise_trap(gpu, queue, packet[1]);
        break;
    case poll: // a poll of a register always succeeds immediately
        if (const bool in_memory = bit(header, 31);
            in_memory &&
            !compare(field(header, 28, 3), memory.get<u32>(pair(packet, 1)) & packet[4], packet[3]))
            return false;
        break;
    case atomic:
        if (constexpr u32 add_64 = 47; field(header, 25, 7) != add_64)
            unknown(header);
        memory.put(pair(packet, 1), memory.get<u64>(pair(packet, 1)) + pair(packet, 3));
        break;
    case constant_fill:
        fill(memory, packet);
        break;
    case generate_entries:
        write_page_table(memory, packet);
        break;
    case register_write:
        gpu.write_register(field(packet[1], 0, 18), packet[2]);
        break;
    case global_timestamp:
        memory.put(pair(packet, 1), ticks(gpu.host));
        break;
    default:
        break;
    }
    stream.skip(length);
    return true;
}

} // namespace mi210
