// SPDX-License-Identifier: MIT
// Builds synthetic configuration space for test machines. None of these bytes came from real
// hardware. The offsets are those of the PCIe specification.
#pragma once

#include "commands/doctor/report.hpp"
#include "support/catch.hpp"

#include <cstdio>

namespace test {

struct Config {
    static constexpr unsigned endpoint = 0, root_port = 4, upstream = 5, downstream = 6;

    Config& set(std::size_t at, std::uint32_t value, unsigned size = 4) {
        for (unsigned i = 0; i < size; ++i)
            bytes.at(at + i) = static_cast<std::uint8_t>(value >> (8 * i));
        return *this;
    }
    Config& identity(std::uint32_t vendor, std::uint32_t device, std::uint32_t device_class) {
        return set(0, device << 16U | vendor).set(4, 6, 2).set(10, device_class, 2);
    }
    /// Adds a PCIe capability for 8 GT/s x8 with 256-byte payloads, and empty AER, ACS and
    /// Resizable BAR capabilities.
    Config& express(unsigned type) {
        set(6, 0x10, 2).set(0x34, 0x40, 1).set(0x40, 0x10 | (type << 4U | 2U) << 16U);
        set(0x100, 0x14010001).set(0x140, 0x1801000d).set(0x180, 0x00010015);
        return payload(1, 1).link(3, 8).best_link(3, 8);
    }
    Config& bridge(unsigned type, unsigned bus) {
        return identity(0x10b5, 0x8747, 0x0604).set(0x0e, 1, 1).set(0x19, bus, 1).express(type);
    }
    Config& payload(unsigned code, unsigned best) { return set(0x44, best).set(0x48, code << 5U); }
    Config& link(unsigned speed, unsigned width) { return set(0x52, width << 4U | speed, 2); }
    Config& best_link(unsigned speed, unsigned width) { return set(0x4c, width << 4U | speed); }
    Config& acs_redirect() { return set(0x146, 0x0c, 2); }

    std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(4096);
};

/// A card and an AMD GPU under an Intel desktop host bridge, for which Linux does not allow P2PDMA.
struct Board {
    enum class Layout { ports, one_switch };

    explicit Board(Layout layout) {
        host().identity(0x8086, 0x3e30, 0x0600);
        if (layout == Layout::ports) {
            functions["00:01.0"].bridge(Config::root_port, 3);
            functions["00:02.0"].bridge(Config::root_port, 4);
        } else {
            functions["00:01.0"].bridge(Config::root_port, 1);
            functions["01:00.0"].bridge(Config::upstream, 2);
            functions["02:00.0"].bridge(Config::downstream, 3);
            functions["02:01.0"].bridge(Config::downstream, 4);
        }
        card().identity(0x10ee, 0x9038, 0x0580).express(Config::endpoint);
        // BAR 0 is at 256 GiB. It has 256 MiB, and offers up to 8 GiB.
        gpu().identity(0x1002, 0x73bf, 0x0300).express(Config::endpoint);
        gpu().set(0x10, 0xc).set(0x14, 0x40).set(0x184, 0x3f000).set(0x188, 0x820);
    }

    Config& host() { return functions["00:00.0"]; }
    Config& card() { return functions["03:00.0"]; }
    Config& gpu() { return functions["04:00.0"]; }

    [[nodiscard]] std::string dump(std::size_t size = 4096) const {
        std::string text;
        std::array<char, 16> word{};
        for (const auto& [address, config] : functions) {
            text += address + " Composed device";
            for (std::size_t at = 0; at < size; ++at) {
                std::snprintf(word.data(), word.size(), "\n%02x:", static_cast<unsigned>(at));
                text += at % 16 == 0 ? word.data() : "";
                std::snprintf(word.data(), word.size(), " %02x", config.bytes[at]);
                text += word.data();
            }
            text += "\n\n";
        }
        return text;
    }

    std::map<std::string, Config> functions;
};

/// Analyses a machine and keeps its best pair. It also checks that the text starts with the
/// verdict, and that every finding except a `fine` one has a fix.
struct Judged {
    explicit Judged(const Board& board) : Judged(doctor::read_dump(board.dump())) {}
    explicit Judged(inventory::Machine given) : machine(std::move(given)) {
        const doctor::Report report = doctor::analyse(machine, "", "");
        pair = report.pairs.front();
        verdict = verdict_name(pair.verdict());
        text = to_text(report, false);
        CHECK(text.starts_with(verdict + ": "));
        for (const doctor::Finding& finding : pair.findings) {
            CHECK(finding.cure.empty() == (finding.level == doctor::Level::fine));
            about[finding.topic] += finding.text + " " + finding.cure + " ";
        }
    }
    Judged(const Judged&) = delete;

    inventory::Machine machine;
    doctor::Pair pair;
    std::string verdict;
    std::string text;
    std::map<std::string, std::string> about;
};

} // namespace test
