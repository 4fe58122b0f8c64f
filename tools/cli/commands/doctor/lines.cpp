// SPDX-License-Identifier: MIT
#include "lines.hpp"

#include <algorithm>

namespace doctor {
namespace {

/// Follows a terminal's escape sequences, such as colour codes and window titles.
class Escapes {
public:
    /// Returns whether the character is part of one.
    bool swallow(char each) {
        if (each == '\033') {
            state_ = State::started;
            return true;
        }
        if (state_ == State::none || each == '\n' || each == '\r') {
            state_ = State::none;
            return false;
        }
        if (state_ == State::started && (each == '[' || each == ']'))
            state_ = each == '[' ? State::control : State::title;
        else if (state_ == State::title ? each == '\a'
                                        : each >= (state_ == State::control ? '@' : '0'))
            state_ = State::none;
        return true;
    }

private:
    enum class State { none, started, control, title } state_ = State::none;
};

/// Returns where a message on lspci's standard error starts, or npos.
std::size_t find_warning(std::string_view line) {
    std::size_t first = std::string_view::npos;
    for (const char* start : {"pcilib: ", "libkmod: ", "lspci: Unable ", "lspci: Cannot "})
        first = std::min(first, line.find(start));
    return first;
}

} // namespace

// Everything relevant in a dump is ASCII, so dropping other bytes handles both a byte order mark
// and UTF-16.
Lines::Lines(std::string_view bytes) {
    text_.reserve(bytes.size());
    Escapes escapes;
    for (const char each : bytes) {
        const auto code = static_cast<unsigned char>(each);
        if (escapes.swallow(each))
            continue;
        if (code == '\t' || code == 0xA0) // email can turn spaces into no-break spaces
            text_ += ' ';
        else if (code == '\n' && text_.ends_with('\r'))
            text_.back() = '\n';
        else if (code == '\n' || code == '\r' || (code >= ' ' && code <= '~'))
            text_ += each;
    }
}

std::string_view Lines::take() {
    const std::string_view rest = std::string_view(text_).substr(std::min(start_, text_.size()));
    const std::string_view line(rest.begin(),
                                std::ranges::find_if(rest, [](char each) { return each < ' '; }));
    start_ += line.size() + 1;
    ++number_;
    return line;
}

std::optional<std::string_view> Lines::next(std::string_view quote) {
    if (start_ >= text_.size())
        return std::nullopt;
    // Standard output is written in blocks, so with 2>&1 a warning and its newline can land at any
    // byte of a line. The line then goes on after them.
    joined_.clear();
    std::string_view piece = take();
    if (quote.empty() && piece.starts_with('>')) // the caller has not seen a quoted line yet
        quote = piece.substr(0, piece.find_first_not_of(" >"));
    for (std::size_t at = 0; (at = find_warning(piece)) != std::string_view::npos;) {
        joined_ += piece.substr(0, at);
        piece = take();
        if (piece.starts_with(quote))
            piece.remove_prefix(quote.size());
    }
    if (joined_.empty())
        return piece;
    return joined_ += piece;
}

} // namespace doctor
