// SPDX-License-Identifier: MIT
#include "memory/copy/routines.hpp"

#include <p2p/internal/memory.hpp>

#include <algorithm>
#include <array>
#include <cstring>

namespace p2p::detail {

namespace {

// An unaligned access to device memory faults on Arm, so every access to the mapping is aligned.
// The accesses are volatile so that the compiler cannot turn these loops back into memcpy.

/// Calls `move(offset, Word{})` for the widest aligned words that cover the range.
template <typename Move>
void for_each_word(const std::byte* mapping, std::size_t size, Move move) {
    std::size_t done = 0;
    const auto step = [&](auto word) {
        const auto address = reinterpret_cast<std::uintptr_t>(mapping) + done;
        if (size - done < sizeof word || address % sizeof word != 0)
            return false;
        move(done, word);
        done += sizeof word;
        return true;
    };
    while (step(std::uint64_t{}) || step(std::uint32_t{}) || step(std::uint16_t{}) ||
           step(std::uint8_t{})) {
    }
}

void store_portable(std::byte* to, const std::byte* from, std::size_t size) {
    for_each_word(to, size, [=](std::size_t offset, auto word) {
        std::memcpy(&word, from + offset, sizeof word);
        *reinterpret_cast<volatile decltype(word)*>(to + offset) = word;
    });
}

void load_portable(std::byte* to, const std::byte* from, std::size_t size) {
    for_each_word(from, size, [=](std::size_t offset, auto word) {
        word = *reinterpret_cast<const volatile decltype(word)*>(from + offset);
        std::memcpy(to + offset, &word, sizeof word);
    });
}

/// Copies the mapping's whole cache lines with `lines`, and the partial ones at both ends with
/// `edges`.
void copy_split(std::byte* to, const std::byte* from, std::size_t size, const std::byte* mapping,
                CopyFunction* edges, CopyFunction* lines) {
    constexpr std::size_t line = CopyRoutine::line;
    const std::size_t head = std::min(size, -reinterpret_cast<std::uintptr_t>(mapping) % line);
    const std::size_t tail = head + (size - head) / line * line;
    device_fence();
    edges(to, from, head);
    lines(to + head, from + head, tail - head);
    edges(to + tail, from + tail, size - tail);
    device_fence();
}

} // namespace

void CopyRoutine::to_mapping(std::byte* mapping, const std::byte* from, std::size_t size) const {
    copy_split(mapping, from, size, mapping, store_portable, store_lines);
}

void CopyRoutine::from_mapping(std::byte* to, const std::byte* mapping, std::size_t size) const {
    copy_split(to, mapping, size, mapping, load_portable, load_lines);
}

std::span<const CopyRoutine> copy_routines() {
    static constexpr std::array all{
#ifdef __x86_64__
        CopyRoutine{"avx2", store_avx2, load_avx2},
        CopyRoutine{"sse4.1", store_sse41, load_sse41},
#endif
        CopyRoutine{"portable", store_portable, load_portable},
    };
#ifdef __x86_64__
    static const std::size_t best = [] {
        __builtin_cpu_init();
        return __builtin_cpu_supports("avx2") ? 0U : __builtin_cpu_supports("sse4.1") ? 1U : 2U;
    }();
    return std::span(all).subspan(best);
#else
    return all;
#endif
}

} // namespace p2p::detail
