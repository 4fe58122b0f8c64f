// SPDX-License-Identifier: MIT
#include "mi210/code_object.hpp"

#include <elf.h>

#include <cstring>
#include <map>
#include <optional>

namespace mi210 {

namespace {

/// Searches backwards for the ELF header of a code object, which closely precedes its descriptors.
std::optional<u64> code_object_at(const AddressSpace& memory, u64 address) {
    constexpr int most_pages = 4096;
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
    return "(unnamed)";
}

} // namespace mi210
