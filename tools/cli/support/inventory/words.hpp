// SPDX-License-Identifier: MIT
// Helpers for taking lspci's text apart.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

namespace inventory {

inline std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& each : lower)
        each = each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
    return lower;
}

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// Returns what follows the first `key`, or nothing if there is none.
inline std::string_view behind(std::string_view text, std::string_view key) {
    const std::size_t at = text.find(key);
    return at == std::string_view::npos ? std::string_view() : text.substr(at + key.size());
}

/// Returns what precedes the first `key`, or everything if there is none.
inline std::string_view before(std::string_view text, std::string_view key) {
    return text.substr(0, text.find(key));
}

/// Removes the first word from `line`, and returns it.
inline std::string_view next_word(std::string_view& line) {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    const std::string_view word = before(line, " ");
    line.remove_prefix(word.size());
    return word;
}

/// Parses the number with which `text` starts.
template <typename Number = unsigned>
std::optional<Number> leading_number(std::string_view text, int base = 10) {
    Number value = 0;
    const auto error = std::from_chars(text.data(), text.data() + text.size(), value, base).ec;
    return error == std::errc{} ? std::optional(value) : std::nullopt;
}

/// Parses the whole of `text` as a hexadecimal number.
inline std::optional<std::uint16_t> hex_number(std::string_view text) {
    std::uint16_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(value)
                                                                    : std::nullopt;
}

} // namespace inventory
