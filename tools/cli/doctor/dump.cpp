// SPDX-License-Identifier: MIT
// Parses saved lspci output. libpci's own parser is not used, because it requires undamaged text
// and fills missing bytes with all ones.
#include "machine.hpp"

#include <algorithm>
#include <charconv>

namespace doctor {
namespace {

constexpr std::size_t max_functions = 4096;
constexpr std::size_t row_size = 16;

/// Everything relevant in a dump is ASCII, so dropping other bytes handles both a byte order mark
/// and UTF-16.
std::string ascii_of(std::string_view bytes) {
    std::string text;
    for (const char each : bytes) {
        const auto code = static_cast<unsigned char>(each);
        if (code == '\t' || code == 0xA0) // email can turn spaces into no-break spaces
            text += ' ';
        else if (code == '\n' && text.ends_with('\r'))
            text.back() = '\n';
        else if (code == '\n' || code == '\r' || (code >= ' ' && code <= '~'))
            text += each;
    }
    return text;
}

std::string_view next_word(std::string_view& line) {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(word.size());
    return word;
}

std::optional<unsigned> number(std::string_view text, int base) {
    unsigned value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(value)
                                                                    : std::nullopt;
}

class Reader {
public:
    void read(std::string_view line) {
        ++line_number_;
        line.remove_prefix(std::min(line.size(), line.find_first_not_of(" >|")));
        const std::string_view first = next_word(line);
        if (first.size() <= 4 && first.size() >= 3 && first.ends_with("0:")) {
            if (const auto offset = number(first.substr(0, first.size() - 1), 16))
                row(*offset, line);
        } else if (const auto address = p2p::PciAddress::parse(first)) {
            begin(*address);
        } else if (first == "Region") {
            region(line);
        }
    }

    Machine finish() {
        end_function();
        if (functions_.empty())
            reject(bare_ ? "the dump has no hex bytes" : "this is not the output of lspci");
        if (bare_)
            reject("the dump has no hex bytes for " + to_string(*bare_) + ", so it is cut short");
        Machine machine;
        for (auto& [address, function] : functions_)
            machine.functions.push_back(std::move(function));
        return machine;
    }

private:
    [[noreturn]] static void reject(const std::string& cause) {
        throw BadInput(cause + ": run `" + dump_command + "` and send that file whole");
    }
    [[noreturn]] void reject_line(const std::string& cause) const {
        reject("line " + std::to_string(line_number_) + " " + cause);
    }

    void begin(const p2p::PciAddress& address) {
        end_function();
        if (functions_.size() == max_functions)
            throw BadInput("the dump has more than " + std::to_string(max_functions) +
                           " functions: send one PCI domain, with `lspci -s DOMAIN:: -vvvxxxx`");
        address_ = address;
    }

    void row(unsigned offset, std::string_view line) {
        if (!address_)
            reject_line("has bytes of no device, so the dump's start is missing");
        if (offset != config_.size())
            reject_line("does not follow the row before it, so lines are missing or repeated");
        for (std::size_t i = 0; i < row_size; ++i) {
            const std::string_view word = next_word(line);
            const auto value = number(word, 16);
            if (!value || word.size() != 2)
                reject_line("is not 16 hex bytes, so the dump is cut short or damaged");
            config_.push_back(static_cast<std::uint8_t>(*value));
        }
        if (!next_word(line).empty())
            reject_line("goes on after its 16 hex bytes");
    }

    /// Parses a line such as "0: Memory at e0000000 (64-bit, prefetchable) [size=256M]". The size
    /// of a BAR is not in the hex bytes, so it has to come from this text.
    void region(std::string_view line) {
        const std::string_view label = next_word(line);
        const auto index = number(label.substr(0, 1), 10);
        constexpr std::string_view key = "[size=";
        const std::size_t start = line.find(key);
        if (!index || *index >= sizes_.size() || start == std::string_view::npos)
            return;
        line.remove_prefix(start + key.size());
        const std::size_t unit_at = line.find_first_of("KMGTkmgt");
        const auto count = number(line.substr(0, unit_at), 10);
        if (count && unit_at != std::string_view::npos) {
            const std::size_t unit = std::string_view("KMGTkmgt").find(line[unit_at]) % 4;
            sizes_.at(*index) = std::uint64_t{*count} << (10 * (unit + 1));
        }
    }

    void end_function() {
        const std::size_t size = config_.size();
        if (address_ && size != 0) {
            if (size != 64 && size != 128 && size != 256 && size != 4096)
                reject("the dump of " + to_string(*address_) + " is cut short after " +
                       std::to_string(size) + " bytes");
            Function function = decode(*address_, config_);
            for (Bar& bar : function.bars)
                bar.size = bar.size != 0 ? bar.size : sizes_.at(bar.index);
            if (!functions_.emplace(*address_, std::move(function)).second)
                reject("the dump contains " + to_string(*address_) + " twice");
        }
        // An address without hex bytes is assumed to be part of the sender's message. If it is the
        // last one in the dump, it means that the dump is truncated.
        if (address_)
            bare_ = size == 0 && !functions_.contains(*address_) ? address_ : std::nullopt;
        config_.clear();
        sizes_ = {};
    }

    std::size_t line_number_ = 0;
    std::optional<p2p::PciAddress> address_;
    std::optional<p2p::PciAddress> bare_;
    std::vector<std::uint8_t> config_;
    std::array<std::uint64_t, 6> sizes_{};
    std::map<p2p::PciAddress, Function> functions_;
};

} // namespace

Machine read_dump(std::string_view bytes) {
    if (bytes.size() > max_dump_size)
        throw BadInput("the dump is larger than " + p2p::format_size(max_dump_size) +
                       ": send only the output of `" + dump_command + "`");
    const std::string text = ascii_of(bytes);
    Reader reader;
    for (auto start = text.begin(); start != text.end();) {
        const auto end = std::find_if(start, text.end(), [](char each) { return each < ' '; });
        reader.read({start, end});
        start = end == text.end() ? end : end + 1;
    }
    return reader.finish();
}

} // namespace doctor
