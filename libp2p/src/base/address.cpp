// SPDX-License-Identifier: MIT
#include <p2p/address.hpp>
#include <p2p/internal/text.hpp>

#include <array>
#include <cinttypes>
#include <cstdio>

namespace p2p {

namespace {

/// Removes the last field from `text` and parses it as a hexadecimal number of at most `most`. The
/// field is what follows the last `separator`, or all of `text` if there is no separator.
std::optional<std::uint64_t> take_last(std::string_view& text, char separator, std::uint64_t most) {
    const std::size_t at = text.rfind(separator);
    const bool whole = at == std::string_view::npos;
    const auto value = detail::whole_number<std::uint64_t>(whole ? text : text.substr(at + 1), 16);
    text = whole ? std::string_view() : text.substr(0, at);
    return value && *value <= most ? value : std::nullopt;
}

} // namespace

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
    if (text.starts_with(':'))
        return std::nullopt;
    const auto function = take_last(text, '.', 7);
    const auto device = take_last(text, ':', 31);
    const auto bus = take_last(text, ':', UINT8_MAX);
    const auto domain = text.empty() ? 0U : detail::whole_number<std::uint32_t>(text, 16);
    if (!function || !device || !bus || !domain)
        return std::nullopt;
    return PciAddress{*domain, std::uint8_t(*bus), std::uint8_t(*device), std::uint8_t(*function)};
}

std::string to_string(BusAddress address) {
    std::array<char, 24> text{};
    std::snprintf(text.data(), text.size(), "0x%" PRIx64, address.value);
    return text.data();
}

std::string to_string(const PciAddress& address) {
    std::array<char, 24> text{};
    std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", address.domain, address.bus,
                  address.device, address.function);
    return text.data();
}

std::string format_size(std::uint64_t bytes) {
    constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return std::to_string(bytes) + (bytes == 1 ? " byte" : " bytes");
    std::size_t index = 0;
    std::uint64_t unit = 1024;
    for (; bytes / unit >= 1024; unit *= 1024)
        ++index;
    // Round up, so that a size just over a limit is never printed as equal to that limit.
    const std::uint64_t kib = unit / 1024;
    const std::uint64_t rest = (bytes % unit + kib - 1) / kib;
    const std::uint64_t tenths = bytes / unit * 10 + (rest * 10 + 1023) / 1024;
    const std::string fraction = tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "";
    return std::to_string(tenths / 10) + fraction + " " + units.at(index);
}

} // namespace p2p
