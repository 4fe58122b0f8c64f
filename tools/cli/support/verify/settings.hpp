// SPDX-License-Identifier: MIT
// What `gpup2p verify` and `gpup2p selftest` need in order to test a card's DMA.
#pragma once

#include "diagnosis.hpp"
#include "support/hold.hpp"
#include "support/memory_options.hpp"

namespace cli::verify {

struct Settings {
    /// Declares the options that selftest has too.
    void declare_transfer(Options& options, bool size_required);
    /// Throws UsageError for options that are wrong or contradict each other.
    void check() const;

    MemoryOptions memory;
    std::string size;
    std::string expect;
    std::string pattern;
    unsigned timeout = 30;
    std::vector<std::string> command;

    bool scatter = false;
    bool read = false;
    unsigned slots = 0; ///< 0 for a single transfer
    unsigned frames = 0;
    std::string start;
    std::string credit_register;
};

struct Report {
    Findings findings; ///< the most likely root cause is first
    std::string summary;
    std::vector<std::string> notes;     ///< what the run could not test
    std::optional<std::uint64_t> frame; ///< in a ring, the one that was wrong
    bool started = false;               ///< whether the command has been run
    Bytes dump;
};

/// Each fills `report` as it goes, so that its dump is there even if it throws.
void verify_transfer(const p2p::Peer& card, const Settings& settings, Hold& hold, Report& report);
void verify_ring(const p2p::Peer& card, const Settings& settings, Hold& hold, Report& report);

} // namespace cli::verify
