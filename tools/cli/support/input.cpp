// SPDX-License-Identifier: MIT
#include "input.hpp"

#include "text.hpp"

#include <p2p/address.hpp>

#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <array>
#include <cstring>
#include <memory>

namespace cli {

std::string read_input(const std::string& path) {
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> file(
        path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
    std::string bytes;
    std::array<char, 65536> block{};
    while (file && !std::feof(file.get()) && !std::ferror(file.get()) &&
           bytes.size() <= max_input_size)
        bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (!file || std::ferror(file.get()))
        throw UsageError("cannot read " + path + ": " + std::strerror(errno));
    if (bytes.size() > max_input_size)
        throw UsageError(path + " is larger than " + p2p::format_size(max_input_size) +
                         ": check that it is the right file");
    return bytes;
}

std::string plain_text(std::string_view bytes) {
    const auto size = static_cast<std::int32_t>(bytes.size());
    UErrorCode status = U_ZERO_ERROR;
    const icu::UnicodeString text(
        bytes.data(), size, ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status));

    // A byte that is not UTF-8 becomes this. Outside comments, that is Latin-1's no-break space.
    constexpr char16_t replacement = 0xFFFD;
    icu::UnicodeString plain;
    char16_t previous = 0;
    for (const char16_t each : std::u16string_view(text.getBuffer(), text.length())) {
        if (each == 0 || u_hasBinaryProperty(each, UCHAR_DEFAULT_IGNORABLE_CODE_POINT))
            continue;
        if (each != '\r' && each != '\n')
            plain += u_isUWhiteSpace(each) || each == replacement ? u' ' : each;
        else if (each == '\r' || previous != '\r')
            plain += u'\n';
        previous = each;
    }
    std::string utf8;
    return plain.toUTF8String(utf8);
}

} // namespace cli
