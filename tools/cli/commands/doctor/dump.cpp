// SPDX-License-Identifier: MIT
// Divides saved lspci output into functions, and joins what the text and the hex bytes say about
// each. libpci's own parser is not used, because it reads only hex bytes, requires undamaged text
// and fills missing bytes with all ones.
#include "report.hpp"

#include <regex>

namespace doctor {
namespace {

constexpr std::size_t row_size = 16;

/// Returns where a message on lspci's standard error starts, or npos.
std::size_t find_warning(std::string_view line) {
    std::size_t first = std::string_view::npos;
    for (const char* start : {"pcilib: ", "libkmod: ", "lspci: Unable ", "lspci: Cannot "})
        first = std::min(first, line.find(start));
    return first;
}

/// Splits pasted output into the lines that lspci wrote to its standard output, in printable ASCII.
class Lines {
public:
    explicit Lines(std::string_view bytes) : text_(cli::plain_text(bytes)) {}

    /// `quote` is what a mail program has put before each line.
    std::optional<std::string> next(std::string_view quote) {
        if (text_.peek() == EOF)
            return std::nullopt;
        // Standard output is written in blocks, so with 2>&1 a warning and its newline can land at
        // any byte of a line. The line then goes on after them.
        std::string joined;
        std::string piece = take();
        const std::string own_quote = piece.substr(0, piece.find_first_not_of(" >"));
        if (quote.empty() &&
            own_quote.starts_with('>')) // the caller has not seen a quoted line yet
            quote = own_quote;
        for (std::size_t at = 0; (at = find_warning(piece)) != std::string::npos;) {
            joined += piece.substr(0, at);
            piece = take();
            if (piece.starts_with(quote))
                piece.erase(0, quote.size());
        }
        return joined + piece;
    }

    /// The number of the last line that was read, from 1.
    [[nodiscard]] std::size_t number() const { return number_; }

private:
    std::string take() {
        // A terminal's colour codes, window titles and other escape sequences. The matcher
        // recurses, so each has a longest length.
        static const std::regex escape(
            "\033(\\[[ -?]{0,64}|\\][^\a\033]{0,512}|[ -/]{0,4})[^\033]?");
        std::string line;
        std::getline(text_, line);
        ++number_;
        if (line.find('\033') != std::string::npos)
            line = std::regex_replace(line, escape, "");
        std::erase_if(line, [](char each) { return each < ' ' || each > '~'; });
        return line;
    }

    std::istringstream text_;
    std::size_t number_ = 0;
};

/// One function's part of the dump.
struct Entry {
    p2p::PciAddress address;
    std::string heading;
    std::string text; ///< in the form that read_description() takes
    std::vector<std::uint8_t> config;
};

/// Takes the registers from the hex bytes, unless the text shows more of them.
Function join(const Entry& entry) {
    const Description description = read_description(entry.text);
    const Function& described = description.function;
    Function function = described;
    if (entry.config.empty()) {
        take_regions_alone(description.regions, function);
    } else {
        const Function decoded = decode(entry.address, entry.config);
        if (decoded.complete || decoded.silent || !described.complete) {
            function = decoded;
            function.driver = described.driver;
            function.numa_node = described.numa_node;
        }
        function.vendor = decoded.vendor;
        function.device = decoded.device;
        function.device_class = decoded.device_class;
        function.is_virtual = decoded.is_virtual;
        function.bars = decoded.bars;
        function.bars_confirmed = std::ranges::any_of(decoded.bars, &Bar::address);
        if (!description.regions.empty())
            take_regions(description.regions, function);
    }
    function.address = entry.address;
    function.heading = lower_case(entry.heading);
    return function;
}

class Reader {
public:
    explicit Reader(std::string_view bytes) : lines_(bytes) {}

    Machine read() {
        while (const auto line = lines_.next(quote_))
            read_line(*line);
        end_entry();
        if (functions_.empty())
            reject(tree_ ? "this is the tree of `lspci -t`, which shows no links, ACS or BARs"
                   : addresses_
                       ? "the dump has no hex bytes, and is in no text form that doctor reads"
                       : "this is not the output of lspci");
        if (cut_before_)
            reject("the dump has no hex bytes for " + to_string(*cut_before_) +
                   ", so it is cut short");
        Machine machine;
        machine.functions.reserve(functions_.size());
        for (auto& [address, function] : functions_)
            machine.functions.push_back(std::move(function));
        return machine;
    }

private:
    [[noreturn]] static void reject(const std::string& cause) {
        throw UsageError(cause + ": run `" + dump_command + "` and send that file whole");
    }
    [[noreturn]] void reject_line(const std::string& cause) const {
        reject("line " + std::to_string(lines_.number()) + " " + cause);
    }

    void read_line(std::string_view line) {
        const std::string_view quote = line.substr(0, line.find_first_not_of(" >|"));
        std::string_view rest = line.substr(quote.size());
        const std::string_view first = next_word(rest);
        const bool is_row = first.size() <= 4 && first.size() >= 3 && first.ends_with("0:");
        if (const auto offset =
                is_row ? whole_number<unsigned>(before(first, ":"), 16) : std::nullopt) {
            row(*offset, rest);
        } else if (p2p::PciAddress::parse(before(first, "/"))) {
            end_entry();
            begin_entry(first, rest);
            quote_ = quote;
        } else if (entry_ && entry_->config.empty()) {
            for (std::string_view word = first; !word.empty(); word = next_word(rest))
                entry_->text.append(" ").append(lower_case(word));
        } else {
            tree_ = tree_ || contains(line, "[0000:");
        }
    }

    /// Follows a path of bridges, which is 40:03.1/44:00.0 with -PP and 40:03.1/00.0 with -P.
    [[nodiscard]] p2p::PciAddress follow(std::string_view path) const {
        p2p::PciAddress address = p2p::PciAddress::parse(before(path, "/")).value();
        while (!(path = behind(path, "/")).empty()) {
            const std::string step(before(path, "/"));
            auto next = p2p::PciAddress::parse(contains(step, ":") ? step : "0:" + step);
            if (!next)
                reject_line("has a damaged path of bridges");
            if (!contains(step, ":")) {
                const auto bridge = functions_.find(address);
                if (bridge == functions_.end() || !bridge->second.secondary_bus)
                    reject_line("is from `lspci -P`, and the dump does not show the bus behind " +
                                to_string(address));
                next->bus = bridge->second.secondary_bus.value();
            }
            next->domain = address.domain;
            address = *next;
        }
        return address;
    }

    void begin_entry(std::string_view path, std::string_view rest) {
        if (functions_.size() == max_functions)
            throw UsageError("the dump has more than " + std::to_string(max_functions) +
                             " functions: send one PCI domain, with `lspci -s DOMAIN:: -vvvxxxx`");
        rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ')));
        entry_ = Entry{follow(path), std::string(rest)};
        addresses_ = true;
    }

    void row(unsigned offset, std::string_view line) {
        if (!entry_)
            reject_line("has bytes of no device, so the dump's start is missing");
        if (offset != entry_->config.size())
            reject_line("does not follow the row before it, so lines are missing or repeated");
        for (std::size_t i = 0; i < row_size; ++i) {
            const std::string_view word = next_word(line);
            const auto value = whole_number<std::uint8_t>(word, 16);
            if (!value || word.size() != 2)
                reject_line("is not 16 hex bytes, so the dump is cut short or damaged");
            entry_->config.push_back(*value);
        }
        if (!next_word(line).empty())
            reject_line("goes on after its 16 hex bytes");
    }

    void end_entry() {
        if (!entry_)
            return;
        Entry& entry = *entry_;
        const std::size_t size = entry.config.size();
        if (size != 0 && size != 64 && size != 128 && size != 256 && size != 4096)
            reject("the dump of " + to_string(entry.address) + " is cut short after " +
                   std::to_string(size) + " bytes");
        unwrap_heading(entry);
        Function function = join(entry);
        // The registers of a virtual function, or of one that does not answer, hold no IDs.
        const bool identified = (size != 0 && function.vendor != UINT16_MAX) ||
                                identify(entry.heading, function, vendors_);
        const bool detailed = size != 0 || function.command_known || function.silent;
        const bool seen = detailed_.contains(entry.address);
        if (detailed && seen)
            reject("the dump contains " + to_string(entry.address) + " twice");
        cut_before_ = had_hex_ && size == 0 && !seen ? std::optional(entry.address) : std::nullopt;
        had_hex_ = size != 0;
        if (detailed)
            detailed_.insert(entry.address);
        // Any other line that starts with an address is part of the sender's message.
        if (detailed || (identified && !seen))
            functions_[entry.address] = std::move(function);
        entry_.reset();
    }

    /// Gives the heading the words that a mail program has moved to the next line.
    static void unwrap_heading(Entry& entry) {
        std::size_t end = std::string::npos;
        for (const char* label : {" devicename:", " subsystem:", " physical slot:", " control:",
                                  " flags:", " device tree node:", " !!!"})
            end = std::min(end, entry.text.find(label));
        if (end == std::string::npos)
            return;
        entry.heading.erase(entry.heading.find_last_not_of(' ') + 1);
        entry.heading += entry.text.substr(0, end);
    }

    Lines lines_;
    std::string quote_;
    std::set<std::uint16_t> vendors_;
    std::optional<Entry> entry_;
    std::map<p2p::PciAddress, Function> functions_;
    std::set<p2p::PciAddress> detailed_;
    std::optional<p2p::PciAddress> cut_before_;
    bool had_hex_ = false;
    bool addresses_ = false;
    bool tree_ = false;
};

} // namespace

Machine read_dump(std::string_view bytes) {
    Machine machine = Reader(bytes).read();
    recognise(machine);
    return machine;
}

} // namespace doctor
