// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/export.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace p2p {

/// An address as one peer must put it on the bus. It means nothing to the CPU or to another card.
struct BusAddress {
    std::uint64_t value = 0;

    constexpr BusAddress operator+(std::uint64_t bytes) const { return {value + bytes}; }
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
    constexpr auto operator<=>(const BusAddress&) const = default;
};

struct Segment {
    BusAddress address;
    std::uint64_t size = 0;

    constexpr bool operator==(const Segment&) const = default;
};

struct PciAddress {
    std::uint32_t domain = 0;
    std::uint8_t bus = 0;
    std::uint8_t device = 0;
    std::uint8_t function = 0;

    /// Reads "0000:03:00.0" or "03:00.0", in either case.
    P2P_API static std::optional<PciAddress> parse(std::string_view text);
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
    constexpr auto operator<=>(const PciAddress&) const = default;
};

/// The BAR through which a GPU's VRAM is reached. `start` is a physical address.
struct Aperture {
    unsigned bar = 0;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
};

P2P_API std::string to_string(BusAddress address);
P2P_API std::string to_string(const PciAddress& address);

/// "64 MiB", "1.5 GiB", "100 bytes".
P2P_API std::string format_size(std::uint64_t bytes);

inline namespace literals {
constexpr std::uint64_t operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20U; }
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30U; }
} // namespace literals

} // namespace p2p
