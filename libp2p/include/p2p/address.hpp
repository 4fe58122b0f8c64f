// SPDX-License-Identifier: MIT
/// @file
/// Addresses and sizes.
#pragma once

#include <p2p/export.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace p2p {

/// An address that one card puts in its PCIe requests. It means nothing to the CPU or to another
/// card.
struct BusAddress {
    /// The number to give to the card.
    std::uint64_t value = 0;

    /// Returns the address that is `bytes` higher.
    constexpr BusAddress operator+(std::uint64_t bytes) const { return {value + bytes}; }

    /// Compares addresses by value.
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
    constexpr auto operator<=>(const BusAddress&) const = default;
};

/// A contiguous range of bus addresses.
struct Segment {
    /// The start of the range.
    BusAddress address;
    /// The length in bytes.
    std::uint64_t size = 0;

    /// Compares the address and the size.
    constexpr bool operator==(const Segment&) const = default;
};

/// The location of a PCI function, written as `domain:bus:device.function`.
struct PciAddress {
    /// The PCI domain.
    std::uint32_t domain = 0;
    /// The bus number.
    std::uint8_t bus = 0;
    /// The device number, from 0 to 31.
    std::uint8_t device = 0;
    /// The function number, from 0 to 7.
    std::uint8_t function = 0;

    /// Parses `0000:03:00.0` or `03:00.0`, in upper or lower case. Returns an empty value if `text`
    /// is not an address.
    P2P_API static std::optional<PciAddress> parse(std::string_view text);

    /// Orders addresses by domain, bus, device and function.
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
    constexpr auto operator<=>(const PciAddress&) const = default;
};

/// The BAR through which other devices reach a GPU's VRAM.
struct Aperture {
    /// The BAR's index.
    unsigned bar = 0;
    /// The BAR's physical address.
    std::uint64_t start = 0;
    /// The BAR's size in bytes.
    std::uint64_t size = 0;
};

/// Formats a bus address in hexadecimal, such as `0xffe00000`.
P2P_API std::string to_string(BusAddress address);

/// Formats a PCI address with its domain, such as `0000:03:00.0`.
P2P_API std::string to_string(const PciAddress& address);

/// Formats a size as `64 MiB`, `1.5 GiB` or `100 bytes`, rounding up to one decimal place.
P2P_API std::string format_size(std::uint64_t bytes);

inline namespace literals {
/// Converts kibibytes to bytes, as in `64_KiB`.
constexpr std::uint64_t operator""_KiB(unsigned long long count) { return count << 10U; }

/// Converts mebibytes to bytes, as in `8_MiB`.
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20U; }

/// Converts gibibytes to bytes, as in `1_GiB`.
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30U; }
} // namespace literals

} // namespace p2p
