// SPDX-License-Identifier: MIT
// The memory controller: VRAM, the GART and page tables. There is no TLB.
#pragma once

#include "mi210/caches.hpp"
#include "mi210/registers.hpp"
#include "pci_device.hpp"

#include <optional>

namespace mi210 {

class Memory final : Bus {
public:
    Memory(lab::pci::Host& host, Registers& registers, u64 vram_size);

    [[nodiscard]] std::byte* vram() const { return vram_.data(); }
    /// Destroys the contents of VRAM, as a GPU reset does.
    void lose_vram();

    mutable Caches caches; ///< the engines' writes probe it

private:
    friend class VirtualMemory;

    void read(u64 address, std::span<std::byte> to) const override;
    void write(u64 address, std::span<const std::byte> from) const override;
    void update(u64 address, u64 size,
                const std::function<void(std::byte*)>& change) const override;

    lab::pci::Host& host_;
    const Registers& registers_;
    std::span<std::byte> vram_;
    std::uint8_t noise_ = 0;
};

/// The address space of one VMID.
class VirtualMemory final : public AddressSpace {
public:
    /// amdgpu's own VMID 0 has no root page table. It maps VRAM, the GART and the AGP window.
    explicit VirtualMemory(const Memory& memory, u64 root = 0) : memory_(&memory), root_(root) {}

    [[nodiscard]] bool is_mapped(u64 address) const override;
    [[nodiscard]] Page page(u64 address) const override;
    void read(u64 address, std::span<std::byte> to) const override;
    void write(u64 address, std::span<const std::byte> from) const override;
    void fill(u64 address, u32 pattern, u64 size) const;

private:
    /// A physically contiguous range.
    struct Extent {
        bool on_bus;
        u64 address; ///< on the bus, or in VRAM
        u64 size;
        u64 entry = 0; ///< from a process's page table
    };

    [[nodiscard]] std::optional<Extent> translate(u64 address, bool write) const;
    [[nodiscard]] std::optional<Extent> translate_for_kernel(u64 address, bool write) const;
    [[nodiscard]] Extent locate(u64 address, u64 most, bool write) const;
    [[nodiscard]] u64 entry(u64 table, u64 index) const;
    [[nodiscard]] std::span<std::byte> in_vram(const Extent& extent) const;
    void read(const Extent& extent, std::byte* to) const;

    const Memory* memory_;
    u64 root_;
};

} // namespace mi210
