// SPDX-License-Identifier: MIT
#pragma once

#include "commands/doctor/report.hpp"

#include <sstream>

namespace test {

/// Returns doctor's JSON for a dump, or "refused: WHY" if the dump is rejected. Throws if the
/// output is malformed.
inline std::string answer(std::string_view dump) {
    const auto require = [](bool holds, const char* rule) {
        if (!holds)
            throw std::logic_error(rule);
    };
    try {
        const inventory::Machine machine = doctor::read_dump(dump);
        const doctor::Report report = doctor::analyse(machine, "", "");
        std::istringstream text(to_text(report, false));
        for (std::string line; std::getline(text, line);)
            require(line.size() <= 80, "a line is wider than 80 columns");
        for (const doctor::Pair& pair : report.pairs) {
            require(pair.verdict() > doctor::Level::slow || pair.path.known, "a guess");
            for (const doctor::Finding& finding : pair.findings)
                require(finding.level == doctor::Level::fine || !finding.cure.empty(), "no cure");
        }
        return to_json(report);
    } catch (const cli::UsageError& error) {
        return std::string("refused: ") + error.what();
    }
}

} // namespace test
