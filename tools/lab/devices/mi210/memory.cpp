// SPDX-License-Identifier: MIT
#include "mi210/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <system_error>

namespace mi210 {

namespace {

/// The registers that locate VRAM and the AGP window hold addresses shifted by this many bits.
constexpr unsigned location_shift = 24;
constexpr u64 vram_start = u64{0x8000} << location_shift;

// Bits of a page table's entry
constexpr unsigned valid = 0;
constexpr unsigned system = 1;
constexpr unsigned readable = 5;
constexpr unsigned writable = 6;
constexpr unsigned directory_is_page = 54;
constexpr unsigned translate_further = 56;
constexpr unsigned memory_type = 57;
constexpr u64 table_alignment = 64;

constexpr unsigned page_shift = 12;
constexpr unsigned level_bits = 9;
constexpr unsigned top_shift = page_shift + 3 * level_bits;

bool allows(u64 entry, bool write) {
    return bit(entry, valid) && bit(entry, write ? writable : readable);
}

bool is_page(u64 entry, unsigned shift) {
    if (shift == page_shift + level_bits)
        return !bit(entry, translate_further);
    return shift == page_shift || bit(entry, directory_is_page);
}

/// Returns the pages to the host. They read as zeros afterwards.
void discard(std::span<std::byte> pages) { ::madvise(pages.data(), pages.size(), MADV_DONTNEED); }

} // namespace

Memory::Memory(lab::pci::Host& host, Registers& registers, u64 vram_size)
    : host_(host), registers_(registers) {
    void* pages = ::mmap(nullptr, vram_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        throw std::system_error(errno, std::generic_category(), "cannot allocate VRAM");
    vram_ = {static_cast<std::byte*>(pages), vram_size};
    registers[reg::config_memsize] = u32(vram_size >> 20U);
    registers[reg::fb_location_base] = u32(vram_start >> location_shift);
    registers[reg::fb_location_top] = u32((vram_start + vram_size - 1) >> location_shift);
    // The model has no TLB, so every invalidation is always acknowledged.
    std::fill_n(&registers[reg::gc_invalidate_ack], reg::invalidate_engines, ~0U);
    std::fill_n(&registers[reg::mm_invalidate_ack], reg::invalidate_engines, ~0U);
}

void Memory::read(u64 address, std::span<std::byte> to) const {
    if (!host_.read(address, to))
        throw std::runtime_error("a read of bus address " + hex(address) + " was blocked");
}

void Memory::write(u64 address, std::span<const std::byte> from) const {
    if (!host_.write(address, from))
        throw std::runtime_error("a write to bus address " + hex(address) + " was blocked");
}

void Memory::update(u64 address, u64 size, const std::function<void(std::byte*)>& change) const {
    if (!host_.update(address, size, change))
        throw std::runtime_error("an atomic at bus address " + hex(address) + " was blocked");
}

void Memory::lose_vram() {
    caches.forget(vram_);
    discard(vram_);
    // Real VRAM would contain garbage. amdgpu detects the loss by checking the start of the GART.
    noise_ += 2; // even, so that no entry is valid
    const u64 gart = pair(registers_, reg::mm_page_table_base) & address_bits & ~(page_size - 1);
    if (gart < vram_.size())
        std::ranges::fill(vram_.subspan(gart, page_size), std::byte{noise_});
}

std::span<std::byte> VirtualMemory::in_vram(const Extent& extent) const {
    if (extent.address + extent.size > memory_->vram_.size())
        throw std::runtime_error("an access at " + hex(extent.address) + " is beyond VRAM");
    return memory_->vram_.subspan(extent.address, extent.size);
}

void VirtualMemory::read(const Extent& extent, std::byte* to) const {
    if (!extent.on_bus)
        std::ranges::copy(in_vram(extent), to);
    else
        memory_->read(extent.address, {to, extent.size});
}

u64 VirtualMemory::entry(u64 table, u64 index) const {
    u64 value = 0;
    const u64 start = table & address_bits & ~(table_alignment - 1);
    read({bit(table, system), start + index * sizeof value, sizeof value},
         reinterpret_cast<std::byte*>(&value));
    return value;
}

std::optional<VirtualMemory::Extent> VirtualMemory::translate_for_kernel(u64 address,
                                                                         bool write) const {
    const Registers& registers = memory_->registers_;
    if (const u64 offset = address - vram_start; offset < memory_->vram_.size())
        return Extent{false, offset, memory_->vram_.size() - offset};

    const u64 page = address >> page_shift;
    const u64 within = address % page_size;
    const u64 gart_start = pair(registers, reg::mm_page_table_start);
    if (page >= gart_start && page <= pair(registers, reg::mm_page_table_end)) {
        const u64 found = entry(pair(registers, reg::mm_page_table_base), page - gart_start);
        if (!allows(found, write))
            return std::nullopt;
        return Extent{bit(found, system), (found & address_bits & ~(page_size - 1)) + within,
                      page_size - within};
    }

    const u64 location = address >> location_shift;
    if (location < registers[reg::agp_bottom] || location > registers[reg::agp_top])
        return std::nullopt;
    return Extent{true, address - (u64{registers[reg::agp_bottom]} << location_shift),
                  page_size - within};
}

std::optional<VirtualMemory::Extent> VirtualMemory::translate(u64 address, bool write) const {
    address &= address_bits;
    if (root_ == 0)
        return translate_for_kernel(address, write);
    u64 found = root_;
    for (unsigned shift = top_shift; bit(found, valid); shift -= level_bits) {
        found = entry(found, field(address, shift, level_bits));
        if (!is_page(found, shift))
            continue;
        if (!allows(found, write))
            break;
        const u64 within = address % (u64{1} << shift);
        return Extent{bit(found, system), (found & address_bits & ~(page_size - 1)) + within,
                      (u64{1} << shift) - within, found};
    }
    return std::nullopt;
}

VirtualMemory::Extent VirtualMemory::locate(u64 address, u64 most, bool write) const {
    std::optional<Extent> extent = translate(address, write);
    if (!extent)
        throw std::runtime_error(std::string("GPU page fault: ") + (write ? "write" : "read") +
                                 " at " + hex(address) + (root_ == 0 ? " in VMID 0" : ""));
    extent->size = std::min(extent->size, most);
    return *extent;
}

bool VirtualMemory::is_mapped(u64 address) const { return translate(address, false).has_value(); }

Page VirtualMemory::page(u64 address) const {
    if (address > address_bits || !is_mapped(address))
        throw std::runtime_error("GPU page fault at " + hex(address));
    const Extent extent = locate(address & ~(page_size - 1), page_size, false);
    return {.bus = extent.on_bus ? static_cast<const Bus*>(memory_) : nullptr,
            .address =
                extent.on_bus ? extent.address : reinterpret_cast<u64>(in_vram(extent).data()),
            .type = MemoryType(field(extent.entry, memory_type, 2)),
            .writable = bit(extent.entry, writable)};
}

void VirtualMemory::read(u64 address, std::span<std::byte> to) const {
    for (u64 done = 0; done < to.size();) {
        const Extent extent = locate(address + done, to.size() - done, false);
        read(extent, &to[done]);
        done += extent.size;
    }
}

void VirtualMemory::write(u64 address, std::span<const std::byte> from) const {
    for (u64 done = 0; done < from.size();) {
        const Extent extent = locate(address + done, from.size() - done, true);
        const auto part = from.subspan(done, extent.size);
        if (extent.on_bus) {
            memory_->write(extent.address, part);
        } else {
            memory_->caches.probe(in_vram(extent));
            std::ranges::copy(part, in_vram(extent).begin());
        }
        done += extent.size;
    }
}

void VirtualMemory::fill(u64 address, u32 pattern, u64 size) const {
    const std::vector<u32> page(page_size / sizeof pattern, pattern);
    for (u64 done = 0, step = 0; done < size; done += step) {
        const Extent extent = locate(address + done, size - done, true);
        // amdgpu clears everything it allocates. Discard the pages, so that this uses no host RAM.
        if (pattern == 0 && !extent.on_bus && (extent.address | extent.size) % page_size == 0) {
            step = extent.size;
            memory_->caches.probe(in_vram(extent));
            discard(in_vram(extent));
        } else {
            step = std::min(extent.size, page_size);
            write(address + done, std::as_bytes(std::span(page)).first(step));
        }
    }
}

} // namespace mi210
