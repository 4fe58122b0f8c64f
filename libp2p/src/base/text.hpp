// SPDX-License-Identifier: MIT
// Helpers for parsing text and for building error messages.
#pragma once

#include <p2p/error.hpp>

#include <charconv>
#include <optional>
#include <string>
#include <system_error>

namespace p2p::detail {

/// Parses the whole of `text` as a hexadecimal number without a prefix.
inline std::optional<std::uint64_t> parse_hex(std::string_view text) {
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, 16);
    if (error != std::errc() || stop != end)
        return std::nullopt;
    return value;
}

/// Prepares user input for use in a message: quotes it, truncates it, and replaces each character
/// that is not printable ASCII.
inline std::string quote(std::string_view text) {
    constexpr std::size_t longest = 80;
    std::string result = "'";
    for (const char c : text.substr(0, longest))
        result += c >= ' ' && c <= '~' ? c : '?';
    return result + (text.size() > longest ? "...'" : "'");
}

inline std::string errno_text(int error) { return std::generic_category().message(error); }

[[noreturn]] inline void throw_errno(const std::string& action, int error) {
    throw Error(error == ENOMEM ? Reason::no_memory : Reason::system_error,
                "cannot " + action + " (" + errno_text(error) + ")");
}

} // namespace p2p::detail
