// SPDX-License-Identifier: MIT
#include "mi210/caches.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace mi210 {

namespace {

/// Bounds the host's memory. The real L1 holds a thousandth of this.
constexpr std::size_t most_pages_in_first_cache = 4096;

/// Returns `count` ones, from 1 to 64, that start at bit `first`.
constexpr u64 ones(u64 first, u64 count) { return ~u64{0} >> (64 - count) << first; }

/// Calls `each(first, count)` for each run of ones.
template <typename Each>
void for_each_run(u64 mask, Each each) {
    while (mask != 0) {
        const u64 first = std::countr_zero(mask);
        const u64 count = std::countr_one(mask >> first);
        each(first, count);
        mask &= ~ones(first, count);
    }
}

void read_memory(const Page& page, u64 offset, std::span<std::byte> to) {
    if (page.bus != nullptr)
        page.bus->read(page.address + offset, to);
    else
        std::memcpy(to.data(), reinterpret_cast<void*>(page.address + offset), to.size());
}

void write_memory(const Page& page, u64 offset, std::span<const std::byte> from) {
    if (page.bus != nullptr)
        return page.bus->write(page.address + offset, from);
    // memcpy may store a word twice, and so undo the write of a CPU that has seen the first store.
    const u64 start = page.address + offset;
    const auto store_each = [&]<typename Unit>(Unit unit) {
        for (u64 done = 0; done < from.size(); done += sizeof unit) {
            std::memcpy(&unit, &from[done], sizeof unit);
            *reinterpret_cast<volatile Unit*>(start + done) = unit;
        }
    };
    const u64 alignment = start | from.size();
    alignment % 8 == 0   ? store_each(u64{})
    : alignment % 4 == 0 ? store_each(u32{})
                         : store_each(u8{});
}

template <typename Word>
u64 update_word(std::byte* bytes, const std::function<u64(u64)>& change) {
    const std::atomic_ref word(*reinterpret_cast<Word*>(bytes));
    Word old = word;
    while (!word.compare_exchange_weak(old, Word(change(old)))) {
    }
    return old;
}

/// This is atomic for the CPU too, with which HIP's printf shares a list.
u64 update_memory(const Page& page, u64 offset, unsigned size,
                  const std::function<u64(u64)>& change) {
    u64 old = 0;
    const auto in_place = [&](std::byte* bytes) {
        old = (size == sizeof(u32) ? update_word<u32> : update_word<u64>)(bytes, change);
    };
    if (page.bus != nullptr)
        page.bus->update(page.address + offset, size, in_place);
    else
        in_place(reinterpret_cast<std::byte*>(page.address + offset));
    return old;
}

bool overlaps(const Page& page, std::span<const std::byte> bytes) {
    const auto start = reinterpret_cast<u64>(bytes.data());
    return page.bus == nullptr && page.address < start + bytes.size() &&
           start < page.address + page_size;
}

} // namespace

Caches::Caches() {
    const char* mode = std::getenv("LAB_CACHES");
    flaws_ = parse_cache_flaws(mode != nullptr && *mode != 0 ? mode : "pessimistic");
}

void Caches::set_flaws(unsigned flaws) {
    flaws_ = flaws;
    drop_from_l2([&](const Page& page) { return !l2_holds(page.type); }, true);
}

unsigned Caches::pages_in_l2(MemoryType type) const {
    return unsigned(std::ranges::count_if(l2_, [&](const auto& entry) {
        return entry.second.page.type == type && entry.second.present != 0;
    }));
}

// Lines that probes keep coherent cannot be told from memory, so the model does not hold them.
bool Caches::l2_holds(MemoryType type) const {
    return type == MemoryType::nc || (type == MemoryType::rw && (flaws_ & unprobed_data) != 0) ||
           (type == MemoryType::cc && (flaws_ & unprobed_marker) != 0);
}

void Caches::enter(const AddressSpace& space) {
    space_ = &space;
    forget_translations();
}

Caches::Translation& Caches::translate(u64 address, bool write) {
    const u64 number = address / page_size;
    // Buffers tend to be aligned alike, so the upper bits take part.
    const u64 slot = (number ^ number >> 7U ^ number >> 14U) % translated_.size();
    Translation& found = translations_[slot];
    if (translated_[slot] != number + 1) {
        found = {space_->page(address)};
        translated_[slot] = number + 1;
    }
    if (write && !found.page.writable)
        throw std::runtime_error("GPU page fault: write at " + hex(address));
    return found;
}

template <typename Byte, typename Each>
void Caches::for_each_page(u64 address, std::span<Byte> bytes, Each each) {
    while (!bytes.empty()) {
        const u64 offset = address % page_size;
        const u64 size = std::min<u64>(bytes.size(), page_size - offset);
        each(translate(address, std::is_const_v<Byte>), offset, bytes.first(size));
        address += size;
        bytes = bytes.subspan(size);
    }
}

/// Has `source(offset, bytes)` supply the lines that the frame lacks of a range.
template <typename Source>
void Caches::fill(Frame& frame, u64 offset, u64 size, Source source) {
    const u64 wanted = ones(offset / line_size, (offset % line_size + size - 1) / line_size + 1);
    for_each_run(wanted & ~frame.present, [&](u64 first, u64 count) {
        const u64 start = first * line_size;
        source(start, std::span(frame.bytes).subspan(start, count * line_size));
    });
    frame.present |= wanted;
}

Caches::Frame* Caches::find_first(Translation& at, unsigned index) {
    if (at.in_first[index] == nullptr) {
        if (const auto found = first_[index].find(at.page.identity()); found != first_[index].end())
            at.in_first[index] = &found->second;
    }
    return at.in_first[index];
}

/// Returns the frame with that range present, or null if the access passes L2.
Caches::Frame* Caches::l2_frame(Translation& at, u64 offset, u64 size) {
    if (!l2_holds(at.page.type))
        return nullptr;
    if (at.in_l2 == nullptr)
        at.in_l2 = &l2_.try_emplace(at.page.identity(), at.page).first->second;
    fill(*at.in_l2, offset, size,
         [&](u64 start, std::span<std::byte> to) { read_memory(at.page, start, to); });
    return at.in_l2;
}

void Caches::read_l2(Translation& at, u64 offset, std::span<std::byte> to) {
    if (const Frame* frame = l2_frame(at, offset, to.size()))
        std::memcpy(to.data(), &frame->bytes[offset], to.size());
    else
        read_memory(at.page, offset, to);
}

void Caches::write_l2(Translation& at, u64 offset, std::span<const std::byte> from) {
    Frame* frame = l2_frame(at, offset, from.size());
    if (frame != nullptr)
        std::memcpy(&frame->bytes[offset], from.data(), from.size());
    if (frame == nullptr || at.page.type == MemoryType::cc)
        return write_memory(at.page, offset, from);
    for (const u64 end = offset + from.size(); offset < end;) {
        const u64 count = std::min(end - offset, line_size - offset % line_size);
        frame->dirty[offset / line_size] |= ones(offset % line_size, count);
        frame->dirty_lines |= ones(offset / line_size, 1);
        offset += count;
    }
}

void Caches::load(unsigned unit, Path path, u64 address, std::span<std::byte> to) {
    const unsigned index = index_of(unit, path);
    if (first_[index].size() >= most_pages_in_first_cache) {
        first_[index].clear();
        forget_translations();
    }
    for_each_page(address, to, [&](Translation& at, u64 offset, std::span<std::byte> part) {
        Frame*& frame = at.in_first[index];
        if (frame == nullptr)
            frame = &first_[index].try_emplace(at.page.identity(), at.page).first->second;
        fill(*frame, offset, part.size(),
             [&](u64 start, std::span<std::byte> missing) { read_l2(at, start, missing); });
        std::memcpy(part.data(), &frame->bytes[offset], part.size());
    });
}

void Caches::load_coherent(unsigned unit, Path path, u64 address, std::span<std::byte> to) {
    for_each_page(address, to, [&](Translation& at, u64 offset, std::span<std::byte> part) {
        read_l2(at, offset, part);
        // A later ordinary load must not find an older value. The rest of the line stays as old.
        if (Frame* frame = find_first(at, index_of(unit, path)))
            std::memcpy(&frame->bytes[offset], part.data(), part.size());
    });
}

void Caches::store(unsigned unit, u64 address, std::span<const std::byte> from) {
    for_each_page(address, from, [&](Translation& at, u64 offset, std::span<const std::byte> part) {
        write_l2(at, offset, part);
        if (Frame* frame = find_first(at, index_of(unit, Path::vector)))
            std::memcpy(&frame->bytes[offset], part.data(), part.size());
    });
}

u64 Caches::update(unsigned unit, u64 address, unsigned size,
                   const std::function<u64(u64)>& change) {
    if (address % size != 0)
        throw std::runtime_error("the atomic access at " + hex(address) + " is not aligned");
    Translation& at = translate(address, true);
    const u64 offset = address % page_size;
    const auto bytes_of = [&](u64& value) {
        return std::as_writable_bytes(std::span(&value, 1)).first(size);
    };
    u64 old = 0;
    if (!l2_holds(at.page.type)) {
        old = update_memory(at.page, offset, size, change);
    } else {
        read_l2(at, offset, bytes_of(old));
        u64 value = change(old);
        write_l2(at, offset, bytes_of(value));
    }
    if (Frame* frame = find_first(at, index_of(unit, Path::vector))) {
        const u64 value = change(old);
        std::memcpy(&frame->bytes[offset], &value, size);
    }
    return old;
}

void Caches::clean(Frame& frame) {
    for (; frame.dirty_lines != 0; frame.dirty_lines &= frame.dirty_lines - 1) {
        const u64 line = std::countr_zero(frame.dirty_lines);
        for_each_run(std::exchange(frame.dirty[line], 0), [&](u64 first, u64 count) {
            const u64 offset = line * line_size + first;
            write_memory(frame.page, offset, std::span(frame.bytes).subspan(offset, count));
        });
    }
}

void Caches::drop_from_l2(const std::function<bool(const Page&)>& chosen, bool keep_writes) {
    for (auto next = l2_.begin(); next != l2_.end();) {
        const bool dropped = chosen(next->second.page);
        if (dropped && keep_writes)
            clean(next->second);
        next = dropped ? l2_.erase(next) : std::next(next);
    }
    forget_translations();
}

void Caches::invalidate(unsigned unit, Path path) {
    if (path == Path::vector && (flaws_ & weak_kernel_fence) != 0)
        return;
    first_[index_of(unit, path)].clear();
    forget_translations();
}

void Caches::write_back() {
    for (auto& [identity, frame] : l2_)
        clean(frame);
}

void Caches::invalidate_noncoherent() {
    drop_from_l2([](const Page& page) { return page.type == MemoryType::nc; }, true);
}

void Caches::acquire(Scope scope) {
    if (scope == Scope::none)
        return;
    for (Cache& cache : first_)
        cache.clear();
    forget_translations();
    if (scope != Scope::system)
        return;
    if ((flaws_ & weak_packet_fence) != 0)
        invalidate_noncoherent();
    else
        drop_from_l2([](const Page&) { return true; }, true);
}

void Caches::release(Scope scope) {
    if (scope == Scope::system)
        write_back();
}

void Caches::probe(std::span<const std::byte> bytes) {
    const auto start = reinterpret_cast<u64>(bytes.data());
    for (u64 page = start & ~(page_size - 1); page < start + bytes.size(); page += page_size) {
        if (auto node = l2_.extract(page)) {
            clean(node.mapped());
            forget_translations();
        }
    }
}

void Caches::forget(std::span<const std::byte> bytes) {
    drop_from_l2([&](const Page& page) { return overlaps(page, bytes); }, false);
}

} // namespace mi210
