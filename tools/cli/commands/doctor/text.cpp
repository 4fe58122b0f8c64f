// SPDX-License-Identifier: MIT
// Formats a report as text for a terminal.
#include "report.hpp"

#include <algorithm>
#include <sstream>

namespace doctor {
namespace {

constexpr std::size_t columns = 80;
constexpr std::size_t max_indent = 40;
constexpr std::size_t max_detailed_pairs = 4;

class Page {
public:
    explicit Page(bool colour) : colour_(colour) {}

    /// Wraps `text` beside `label`, which takes `level`'s colour.
    void paragraph(const std::string& label, Level level, const std::string& text) {
        out_ += paint(label, level);
        const std::size_t room = columns - label.size();
        std::size_t used = 0;
        std::istringstream words(text);
        for (std::string word; words >> word;) {
            // A command stays on one line, so that it can be copied.
            for (std::string more; std::ranges::count(word, '`') == 1 && words >> more;)
                word += ' ' + more;
            if (used != 0 && used + 1 + word.size() <= room) {
                out_ += ' ';
                ++used;
            } else if (used != 0) {
                used = new_line(label.size());
            }
            for (; word.size() > room; word.erase(0, room)) {
                out_ += word.substr(0, room);
                new_line(label.size());
            }
            out_ += word;
            used += word.size();
        }
        out_ += '\n';
    }

    /// Adds one line, truncated if it is too long.
    void line(std::string text = {}) {
        if (text.size() > columns)
            text.replace(columns - 3, std::string::npos, "...");
        out_ += text + '\n';
    }

    std::string take() { return std::move(out_); }

private:
    std::size_t new_line(std::size_t indent) {
        out_ += '\n' + std::string(indent, ' ');
        return 0;
    }

    [[nodiscard]] std::string paint(const std::string& text, Level level) const {
        constexpr std::array codes{"32", "36", "33", "33", "31"};
        if (!colour_ || text.find_first_not_of(' ') == std::string::npos)
            return text;
        return "\033[" + std::string(codes.at(static_cast<std::size_t>(level))) + "m" + text +
               "\033[0m";
    }

    bool colour_;
    std::string out_;
};

std::string title(const Pair& pair) {
    return (pair.peer ? "card " + name_of(*pair.peer) : "no card") +
           (pair.peer && pair.gpu ? " to " : " and ") +
           (pair.gpu ? "GPU " + name_of(*pair.gpu) : "no GPU");
}

void headline(Page& page, const Pair& pair) {
    std::string text = title(pair);
    if (pair.ceiling && pair.verdict() != Level::fatal)
        text += ", at most " + gigabytes_a_second(*pair.ceiling);
    page.paragraph(verdict_name(pair.verdict()) + ": ",
                   pair.verdict() == Level::advice ? Level::fine : pair.verdict(), text);
}

std::string describe(const Pair& pair, const Function& function) {
    std::string text = name_of(function);
    text += &function == pair.peer ? " card" : &function == pair.gpu ? " GPU" : "";
    if (function.tunnelled)
        text += " [tunnel]";
    else if (has_uplink(function) && !function.behind_gpu_switch)
        text += " [" + to_string(function.express->link) + "]";
    if (function.acs_redirects != 0)
        text += " [ACS redirect]";
    return text + " " + (function.name.empty() ? id_of(function) : function.name);
}

/// Draws `chain` from the top down, and returns the indentation for the devices below it.
std::string branch(Page& page, const Pair& pair, std::span<const Function* const> chain,
                   std::string indent, bool last) {
    for (auto at = chain.rbegin(); at != chain.rend(); ++at, last = true) {
        page.line(indent + (last ? "`- " : "|- ") + describe(pair, **at));
        if (indent.size() < max_indent)
            indent += last ? "   " : "|  ";
    }
    return indent;
}

void tree(Page& page, const Pair& pair) {
    const Path& path = pair.path;
    if (!path.known)
        page.line("  (path unknown)");
    else if (const Function* host = path.host_bridge)
        page.line("  host bridge " + id_of(*host) + " " + host->name);
    else
        page.line("  host bridge");
    const auto shared = static_cast<std::size_t>(
        path.peer.end() - std::find(path.peer.begin(), path.peer.end(), path.shared));
    const std::span peer(path.peer);
    const std::span gpu(path.gpu);
    const std::string indent = branch(page, pair, peer.last(shared), "  ", true);
    branch(page, pair, peer.first(peer.size() - shared), indent, gpu.size() == shared);
    branch(page, pair, gpu.first(gpu.size() - shared), indent, true);
}

void details(Page& page, const Pair& pair) {
    constexpr std::array labels{"  ok      ", "  advice  ", "  slow    ", "  unknown ",
                                "  problem "};
    const auto entry = [&](const std::string& label, Level level, const std::string& text,
                           const std::string& cure) {
        page.paragraph(label, level, text);
        if (!cure.empty())
            page.paragraph("          -> ", level, cure);
    };
    if (pair.hardware < pair.verdict() && pair.verdict() > Level::slow)
        page.line("  For the hardware alone: " + verdict_name(pair.hardware) + ".");
    if (pair.peer || pair.gpu) {
        page.line();
        tree(page, pair);
    }
    page.line();
    for (const Finding& finding : pair.findings)
        entry(labels.at(static_cast<std::size_t>(finding.level)), finding.level, finding.text,
              finding.cure);
    if (!pair.routes.empty())
        page.line("\n  Pin routes:");
    for (const RoutePrediction& route : pair.routes)
        entry(!route.pins   ? "  unknown "
              : *route.pins ? "  yes     "
                            : "  no      ",
              route.pins == true ? Level::fine : Level::advice,
              std::string(to_string(route.route)) + ": " + route.why, route.cure);
}

} // namespace

std::string to_text(const Report& report, bool colour) {
    Page page(colour);
    for (const Pair& pair : report.pairs)
        headline(page, pair);
    const bool all = report.pairs.size() <= max_detailed_pairs;
    for (const Pair& pair : std::span(report.pairs).first(all ? report.pairs.size() : 1)) {
        if (report.pairs.size() > 1)
            page.line("\nFrom " + title(pair) + ":");
        details(page, pair);
    }
    const std::size_t count = report.machine->functions.size();
    page.line();
    page.line("Read " + std::to_string(count) + (count == 1 ? " function" : " functions") +
              (report.saved             ? " from the report."
               : report.machine->system ? "."
                                        : " from the dump.") +
              (all ? "" : " Choose another pair with --peer and --gpu."));
    return page.take();
}

} // namespace doctor
