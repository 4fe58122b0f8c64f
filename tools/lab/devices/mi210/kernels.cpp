// SPDX-License-Identifier: MIT
#include "mi210/kernels.hpp"

#include <elf.h>

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

namespace mi210 {

namespace {

constexpr const char* rocr_copy_name = "rocr_copy";

/// A loaded code object opens with its ELF header, and its descriptors follow closely.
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

struct Launch {
    const AddressSpace& memory;
    u64 arguments;
    u32 items;

    /// The arguments, taken as 64-bit words.
    u64 operator[](u64 index) const { return memory.get<u64>(arguments + index * sizeof(u64)); }

    [[nodiscard]] std::vector<u32> words_at(u64 address, u64 count) const {
        std::vector<u32> words(count);
        memory.read(address, std::as_writable_bytes(std::span(words)));
        return words;
    }
};

/// ROCr has one kernel for addresses that are aligned alike, and one for the others.
bool rocr_copy(const Launch& args) {
    const u64 end = (args[0] ^ args[1]) % 4 == 0 ? args[8] : args[4];
    args.memory.copy(args[1], args[0], end - args[0]);
    return true;
}

/// From ROCm 6, it takes a length and a unit; before, two offsets and a count of words.
bool copy_buffer(const Launch& args) {
    if (args[4] == args[1] + args[2] - args[2] % std::max<u64>(args[3] >> 32U, 1))
        args.memory.copy(args[1], args[0], args[2]);
    else
        args.memory.copy(args[1] + args[3], args[0] + args[2], (args[4] - 1) * 4 + u32(args[5]));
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
    // ROCr's own kernels are bare code.
    return rocr_copy_name;
}

bool stand_in(const std::string& name, const AddressSpace& memory, u64 arguments, u32 items) {
    static const auto& kernels = *new std::map<std::string, bool (*)(const Launch&)>{
        {rocr_copy_name, rocr_copy},
        {"__amd_rocclr_copyBuffer", copy_buffer},
        // The OpenCL layer's
        {"gpup2p_address", report_address},
        {"gpup2p_acquire", [](const Launch&) { return true; }},
        // That of the tests and examples
        {"add", add},
    };
    if (!kernels.contains(name))
        throw std::runtime_error("no GPU code runs here, and tools/lab/devices/mi210/kernels.cpp "
                                 "has no stand-in for the kernel " +
                                 name);
    return kernels.at(name)({memory, arguments, items});
}

std::string describe_packet(const std::string& name, u32 header) {
    constexpr std::array scopes = {"none", "agent", "system"};
    return name + " acquire " + scopes.at(field(header, 9, 2)) + " release " +
           scopes.at(field(header, 11, 2));
}

} // namespace mi210
