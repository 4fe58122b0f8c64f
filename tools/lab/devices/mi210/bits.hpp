// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <span>
#include <sstream>
#include <string>

namespace mi210 {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Words = std::span<const u32>;

inline constexpr u64 page_size = 4096;
/// The bits that a GPU address has.
inline constexpr u64 address_bits = (u64{1} << 48U) - 1;

constexpr u32 field(u64 value, unsigned first, unsigned width) {
    return u32(value >> first & ((u64{1} << width) - 1));
}

constexpr bool bit(u64 value, unsigned number) { return field(value, number, 1) != 0; }

constexpr u64 join(u32 low, u32 high) { return low | u64{high} << 32U; }

/// Two neighbouring words, the low one first.
constexpr u64 pair(Words words, std::size_t at) { return join(words[at], words[at + 1]); }

inline std::string hex(u64 value) {
    std::ostringstream text;
    text << std::hex << std::showbase << value;
    return text.str();
}

} // namespace mi210
