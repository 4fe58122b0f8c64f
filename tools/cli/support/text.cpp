// SPDX-License-Identifier: MIT
#include "text.hpp"

#include <poll.h>
#include <unistd.h>

#include <cctype>
#include <charconv>
#include <cstdio>

namespace cli {

std::uint64_t parse_size(const std::string& text, const char* option) {
    const auto reject = [&](const char* why) {
        return UsageError(std::string(option) + " '" + text + "' " + why);
    };
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    const char* end = text.data() + text.size();
    std::uint64_t whole = 0;
    auto [at, error] = std::from_chars(text.data() + (hex ? 2 : 0), end, whole, hex ? 16 : 10);
    if (error == std::errc::result_out_of_range)
        throw reject("is too large");

    long double fraction = 0;
    if (!hex && at != end && *at == '.') {
        long double place = 1;
        for (++at; at != end && *at >= '0' && *at <= '9'; ++at)
            fraction += (*at - '0') * (place /= 10);
    }

    std::string unit;
    for (; at != end; ++at) {
        if (*at != ' ')
            unit += char(std::toupper(static_cast<unsigned char>(*at)));
    }
    const std::size_t letter = unit.empty() ? std::string::npos : std::string("KMGT").find(unit[0]);
    const std::size_t shift = letter == std::string::npos ? 0 : 10 * (letter + 1);
    unit.erase(0, shift != 0 ? 1 : 0);
    const bool known_unit = unit.empty() || unit == "B" || (shift != 0 && unit == "IB");
    if (error != std::errc() || !known_unit || (fraction != 0 && shift == 0))
        throw reject("is not a size: write it like 4096, 0x1000, 64K, 64M or 1.5G");
    if (whole > (UINT64_MAX >> shift))
        throw reject("is too large");
    return (whole << shift) + std::uint64_t(fraction * (std::uint64_t{1} << shift));
}

std::string printable(std::string text) {
    for (char& c : text) {
        if (std::iscntrl(static_cast<unsigned char>(c)) != 0)
            c = '?';
    }
    return text;
}

void check_output() {
    pollfd output = {.fd = STDOUT_FILENO};
    const bool reader_left = ::poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0;
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && !reader_left)
        throw std::runtime_error("cannot write to standard output: check that its disk has room");
}

} // namespace cli
