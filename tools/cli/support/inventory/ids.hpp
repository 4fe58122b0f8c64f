// SPDX-License-Identifier: MIT
// PCI vendor IDs, and a helper for the lists of IDs that the analysis keeps.
#pragma once

#include <algorithm>
#include <cstdint>

namespace inventory {

inline constexpr std::uint16_t amd = 0x1022;
inline constexpr std::uint16_t ati = 0x1002;
inline constexpr std::uint16_t intel = 0x8086;

template <typename List, typename Item>
bool has(const List& list, const Item& item) {
    return std::find(list.begin(), list.end(), item) != list.end();
}

} // namespace inventory
