// SPDX-License-Identifier: MIT
#include "mi210/kernels.hpp"

#include "mi210/launch.hpp"

#include <elf.h>
#include <p2p/mailbox_device.h>

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

namespace mi210 {

namespace {

constexpr const char* rocr_copy_name = "rocr_copy";

/// Searches backwards for the ELF header of a code object, which closely precedes its descriptors.
std::optional<u64> code_object_at(const AddressSpace& memory, u64 address) {
    constexpr int most_pages = 256;
    u64 page = address & ~(page_size - 1);
    for (int tries = 0; tries < most_pages && memory.is_mapped(page); ++tries, page -= page_size) {
        if (std::memcmp(memory.get<Elf64_Ehdr>(page).e_ident, ELFMAG, SELFMAG) == 0)
            return page;
    }
    return std::nullopt;
}

std::map<Elf64_Sxword, u64> dynamic_section(const AddressSpace& memory, u64 base) {
    std::map<Elf64_Sxword, u64> entries;
    const auto header = memory.get<Elf64_Ehdr>(base);
    for (u64 i = 0; i < header.e_phnum; ++i) {
        const auto part = memory.get<Elf64_Phdr>(base + header.e_phoff + i * sizeof(Elf64_Phdr));
        for (u64 at = 0; part.p_type == PT_DYNAMIC && at < part.p_filesz; at += sizeof(Elf64_Dyn)) {
            const auto entry = memory.get<Elf64_Dyn>(base + part.p_vaddr + at);
            entries[entry.d_tag] = entry.d_un.d_ptr;
        }
    }
    return entries;
}

/// ROCr has two copy kernels: one for addresses with the same alignment, and one for the rest.
bool rocr_copy(const Launch& args) {
    if (args[1] - args[0] != args[3] - args[2])
        throw std::runtime_error("there is no stand-in for a kernel of ROCr's that is no copy");
    const u64 end = (args[0] ^ args[1]) % 4 == 0 ? args[8] : args[4];
    args.memory.copy(args[1], args[0], end - args[0]);
    return true;
}

/// Since ROCm 6, the arguments are a length and a unit. Before, they are two offsets and a count of
/// words.
bool copy_buffer(const Launch& args) {
    if (args[4] == args[1] + args[2] - args[2] % std::max<u64>(args[3] >> 32U, 1))
        args.memory.copy(args[1], args[0], args[2]);
    else
        args.memory.copy(args[1] + args[3], args[0] + args[2], (args[4] - 1) * 4 + u32(args[5]));
    return true;
}

/// Three four-word vectors follow the pointers: the pitches and origin of the source, those of the
/// destination, and the size.
bool copy_rectangle(const Launch& args) {
    constexpr u64 from = 4;
    constexpr u64 to = 8;
    constexpr u64 size = 12;
    const u64 unit = args[size + 3];
    for (u64 slice = 0; slice < args[size + 2]; ++slice) {
        for (u64 row = 0; row < args[size + 1]; ++row) {
            const auto offset = [&](u64 side) {
                return (row * args[side] + slice * args[side + 1] + args[side + 2]) * unit;
            };
            args.memory.copy(args[1] + offset(to), args[0] + offset(from), args[size] * unit);
        }
    }
    return true;
}

/// Since ROCm 6, the arguments are a pointer, a pattern and an end address. Before, there are four
/// pointers, one for each element type, and only one of them is set.
bool fill_buffer(const Launch& args) {
    u64 start = args[0];
    u64 pattern = args[1];
    u64 pattern_size = u32(args[2]) * (args[2] >> 32U);
    u64 end = args[3];
    if (args[0] == 0 || args[1] == 0) {
        const u64 unit = args[0] != 0 ? 1 : args[1] != 0 ? 2 : args[2] != 0 ? 4 : 8;
        start = (args[0] | args[1] | args[2] | args[3]) + args[6] * unit;
        pattern = args[4];
        pattern_size = u32(args[5]) * unit;
        end = start + args[7] * pattern_size;
    }
    // Each copy doubles the filled length.
    args.memory.copy(start, pattern, std::min(pattern_size, end - start));
    for (u64 done = pattern_size; done < end - start; done *= 2)
        args.memory.copy(start + done, start, std::min(done, end - start - done));
    return true;
}

/// Signals 1 in a mailbox, runs until the host has posted, and signals 2.
bool await_post(const Launch& args, u64 mailbox) {
    const bool posted = args.memory.get<u32>(mailbox + offsetof(p2p_mailbox, to_kernel)) != 0;
    args.memory.put<u32>(mailbox + offsetof(p2p_mailbox, from_kernel), posted ? 2 : 1);
    return posted;
}

bool count_stale(const Launch& args) {
    u32 stale = args.memory.get<u32>(args[2]);
    u32 expected = u32(args[1]) * 0x9E3779B9U;
    for (const u32 word : args.words_at(args[0], args.items))
        stale += word != expected++ ? 1 : 0;
    args.memory.put(args[2], stale);
    return true;
}

bool report_address(const Launch& args) {
    args.memory.put(args[1], args[0]);
    return true;
}

bool add(const Launch& args) {
    std::vector<u32> words = args.words_at(args[1], args.items);
    const auto amount = u32(args[2]);
    for (u32& word : words)
        word += amount;
    args.memory.write(args[0], std::as_bytes(std::span(words)));
    return true;
}

} // namespace

std::string kernel_name(const AddressSpace& memory, u64 descriptor) {
    if (const std::optional<u64> base = code_object_at(memory, descriptor)) {
        auto dynamic = dynamic_section(memory, *base);
        for (u64 at = dynamic[DT_SYMTAB]; at < dynamic[DT_STRTAB]; at += sizeof(Elf64_Sym)) {
            const auto symbol = memory.get<Elf64_Sym>(*base + at);
            if (*base + symbol.st_value != descriptor)
                continue;
            std::string name;
            const u64 text = *base + dynamic[DT_STRTAB] + symbol.st_name;
            while (const char letter = memory.get<char>(text + name.size()))
                name += letter;
            return name.substr(0, name.rfind(".kd"));
        }
    }
    // ROCr's own kernels are raw code without an ELF symbol.
    return rocr_copy_name;
}

bool stand_in(const std::string& name, const AddressSpace& memory, u64 arguments, u32 items) {
    static const auto& stream_kernels = *new StandIns(stream_stand_ins());
    if (stream_kernels.contains(name))
        return stream_kernels.at(name)({memory, arguments, items});
    static const auto& kernels = *new StandIns{
        {rocr_copy_name, rocr_copy},
        {"__amd_rocclr_copyBuffer", copy_buffer},
        {"__amd_rocclr_copyBufferRect", copy_rectangle},
        {"__amd_rocclr_copyBufferRectAligned", copy_rectangle},
        {"__amd_rocclr_fillBufferAligned", fill_buffer},
        // Kernels of the OpenCL layer
        {"gpup2p_address", report_address},
        {"gpup2p_acquire", [](const Launch&) { return true; }},
        {"gpup2p_exchange", [](const Launch& args) { return await_post(args, args[0]); }},
        // Kernels of `gpup2p selftest`
        {"count_stale", count_stale},
        {"hold_frame", [](const Launch& args) { return await_post(args, args[2]); }},
        // The kernel of the tests and examples
        {"add", add},
    };
    if (!kernels.contains(name))
        throw std::runtime_error("no GPU code runs here, and tools/lab/devices/mi210/kernels.cpp "
                                 "has no stand-in for the kernel " +
                                 name);
    return kernels.at(name)({memory, arguments, items});
}

} // namespace mi210
