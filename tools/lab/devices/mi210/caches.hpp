// SPDX-License-Identifier: MIT
// The caches of gfx90a at their worst: a line stays until a rule removes it, so a missing fence
// shows every time. docs/lab.md lists the rules, and says which of them are guesses.
#pragma once

#include "mi210/address_space.hpp"
#include "mi210/cache_flaws.hpp"

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

namespace mi210 {

inline constexpr unsigned compute_units = 8;

/// The scope of a packet's fence, as numbered in its header.
enum class Scope : u32 { none, agent, system };

/// The first cache that a load meets. Each compute unit has one of each.
enum class Path : unsigned { scalar, vector };

class Caches {
public:
    /// Takes the flaws from LAB_CACHES. The default is the pessimistic mode.
    Caches();

    /// Takes a set of CacheFlaw.
    void set_flaws(unsigned flaws);
    [[nodiscard]] unsigned pages_in_l2(MemoryType type) const;

    /// Selects the address space of the accesses that follow. Call it again after its page tables
    /// may have changed.
    void enter(const AddressSpace& space);

    void load(unsigned unit, Path path, u64 address, std::span<std::byte> to);
    /// A load with the `glc` bit, which passes the first cache.
    void load_coherent(unsigned unit, Path path, u64 address, std::span<std::byte> to);
    void store(unsigned unit, u64 address, std::span<const std::byte> from);
    /// Replaces 4 or 8 bytes by what `change` makes of them, and returns their old value.
    u64 update(unsigned unit, u64 address, unsigned size, const std::function<u64(u64)>& change);

    // What a kernel's instructions can do
    void invalidate(unsigned unit, Path path);
    void write_back();
    void invalidate_noncoherent();

    // What the command processor can do
    void acquire(Scope scope);
    void release(Scope scope);

    /// Writes back and drops the L2 lines of this process's bytes, which a copy engine will write.
    void probe(std::span<const std::byte> bytes);
    /// Drops the L2 lines of bytes whose contents no longer matter, dirty or not.
    void forget(std::span<const std::byte> bytes);

private:
    static constexpr u64 line_size = 64;
    static constexpr u64 lines = page_size / line_size;

    /// The lines that one cache holds of one page.
    struct Frame {
        explicit Frame(const Page& of) : page(of) {}

        Page page;
        u64 present = 0;                   ///< a bit for each line
        u64 dirty_lines = 0;               ///< likewise
        std::array<u64, lines> dirty = {}; ///< for each line, a bit for each byte
        std::array<std::byte, page_size> bytes;
    };
    using Cache = std::unordered_map<u64, Frame>;

    /// Remembers a virtual page, and its frames as far as they have been looked up.
    struct Translation {
        Page page;
        Frame* in_l2 = nullptr;
        std::array<Frame*, 2 * compute_units> in_first = {};
    };

    static unsigned index_of(unsigned unit, Path path) { return 2 * unit + unsigned(path); }
    [[nodiscard]] bool l2_holds(MemoryType type) const;

    Translation& translate(u64 address, bool write);
    void forget_translations() { translated_.fill(0); }
    template <typename Byte, typename Each>
    void for_each_page(u64 address, std::span<Byte> bytes, Each each);
    template <typename Source>
    static void fill(Frame& frame, u64 offset, u64 size, Source source);

    Frame* find_first(Translation& at, unsigned index);
    Frame* l2_frame(Translation& at, u64 offset, u64 size);
    void read_l2(Translation& at, u64 offset, std::span<std::byte> to);
    void write_l2(Translation& at, u64 offset, std::span<const std::byte> from);
    static void clean(Frame& frame);
    void drop_from_l2(const std::function<bool(const Page&)>& chosen, bool keep_writes);

    unsigned flaws_ = 0;
    const AddressSpace* space_ = nullptr;
    std::array<u64, 128> translated_ = {}; ///< 1 + the number of each virtual page, or 0
    std::array<Translation, 128> translations_;
    std::array<Cache, 2 * compute_units> first_;
    Cache l2_;
};

} // namespace mi210
