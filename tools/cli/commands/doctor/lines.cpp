// SPDX-License-Identifier: MIT
#include "lines.hpp"

#include <regex>

namespace doctor {
namespace {

/// Returns where a message on lspci's standard error starts, or npos.
std::size_t find_warning(std::string_view line) {
    std::size_t first = std::string_view::npos;
    for (const char* start : {"pcilib: ", "libkmod: ", "lspci: Unable ", "lspci: Cannot "})
        first = std::min(first, line.find(start));
    return first;
}

} // namespace

std::string Lines::take() {
    // A terminal's colour codes, window titles and other escape sequences. The matcher recurses, so
    // each has a longest length.
    static const std::regex escape("\033(\\[[ -?]{0,64}|\\][^\a\033]{0,512}|[ -/]{0,4})[^\033]?");
    std::string line;
    std::getline(text_, line);
    ++number_;
    if (line.find('\033') != std::string::npos)
        line = std::regex_replace(line, escape, "");
    std::erase_if(line, [](char each) { return each < ' ' || each > '~'; });
    return line;
}

std::optional<std::string> Lines::next(std::string_view quote) {
    if (text_.peek() == EOF)
        return std::nullopt;
    // Standard output is written in blocks, so with 2>&1 a warning and its newline can land at any
    // byte of a line. The line then goes on after them.
    std::string joined;
    std::string piece = take();
    const std::string own_quote = piece.substr(0, piece.find_first_not_of(" >"));
    if (quote.empty() && own_quote.starts_with('>')) // the caller has not seen a quoted line yet
        quote = own_quote;
    for (std::size_t at = 0; (at = find_warning(piece)) != std::string::npos;) {
        joined += piece.substr(0, at);
        piece = take();
        if (piece.starts_with(quote))
            piece.erase(0, quote.size());
    }
    return joined + piece;
}

} // namespace doctor
