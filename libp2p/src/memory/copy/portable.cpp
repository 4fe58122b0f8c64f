// SPDX-License-Identifier: MIT
// An unaligned access to device memory faults on Arm, so every access to the mapping is aligned.
// The accesses are volatile so that the compiler cannot turn these loops back into memcpy.
#include "memory/copy/routines.hpp"

#include <cstdint>
#include <cstring>

namespace p2p::detail {
namespace {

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

} // namespace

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

} // namespace p2p::detail
