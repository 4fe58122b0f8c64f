// SPDX-License-Identifier: MIT
#pragma once

#include "mi210/bits.hpp"

#include <cstddef>
#include <functional>

namespace mi210 {

/// How L2 treats a page, as numbered in the MTYPE field of a page table's entry.
enum class MemoryType : u8 { nc, rw, cc, uc };

/// System memory that the GPU reaches by DMA. A blocked access throws.
class Bus {
public:
    virtual ~Bus() = default;
    virtual void read(u64 address, std::span<std::byte> to) const = 0;
    virtual void write(u64 address, std::span<const std::byte> from) const = 0;
    /// Lets `change` work on the memory in place.
    virtual void update(u64 address, u64 size,
                        const std::function<void(std::byte*)>& change) const = 0;
};

/// What the page tables say about one page.
struct Page {
    const Bus* bus = nullptr; ///< null if the page is in this process
    u64 address = 0;          ///< on the bus, or in this process
    MemoryType type = MemoryType::uc;
    bool writable = true;

    /// Identifies the physical page, by whichever virtual address it was reached.
    [[nodiscard]] u64 identity() const { return address | u64{bus != nullptr}; }
};

/// A GPU virtual address space. Accessing an unmapped address throws.
class AddressSpace {
public:
    virtual ~AddressSpace() = default;

    [[nodiscard]] virtual bool is_mapped(u64 address) const = 0;
    /// Returns the page that contains the address.
    [[nodiscard]] virtual Page page(u64 address) const = 0;
    // These two reach the memory behind the caches, as the command processor does.
    virtual void read(u64 address, std::span<std::byte> to) const = 0;
    virtual void write(u64 address, std::span<const std::byte> from) const = 0;

    template <typename T>
    [[nodiscard]] T get(u64 address) const {
        T value{};
        read(address, std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }

    template <typename T>
    void put(u64 address, const T& value) const {
        write(address, std::as_bytes(std::span(&value, 1)));
    }

    void copy(u64 to, u64 from, u64 size) const {
        std::byte page[page_size];
        for (u64 done = 0; done < size; done += page_size) {
            const std::span part(page, std::min(page_size, size - done));
            read(from + done, part);
            write(to + done, part);
        }
    }
};

} // namespace mi210
