// SPDX-License-Identifier: MIT
// Everything that doctor learned on a running machine, so that its analysis can be repeated
// elsewhere, and the archive that carries it.
#pragma once

#include "report.hpp"

namespace doctor {

inline const std::string saved_name = "machine.json";

/// The outcome of one trial pin.
struct SavedTrial {
    std::string peer;
    std::string gpu;
    p2p::Route route = p2p::Route::automatic;
    p2p::Route taken = p2p::Route::automatic;
    p2p::Reason reason = p2p::Reason::none;
    std::string cause;
    std::string cure;
};

struct Saved {
    inventory::Machine machine;
    std::string peer; ///< the selectors that doctor was given
    std::string gpu;
    std::vector<SavedTrial> trials;

    /// Runs `trial` wherever doctor would, and keeps the outcomes.
    void record(const Trial& trial);
    /// An empty selector stands for the saved one. For a pair that was not tried, doctor predicts.
    [[nodiscard]] Report analyse(const std::string& other_peer = {},
                                 const std::string& other_gpu = {}) const;
};

std::string to_json(const Saved& saved);
/// Throws cli::UsageError unless `text` is what to_json() returns, in this or an earlier release.
Saved read_saved(std::string_view text);

/// Names and contents.
using Files = std::map<std::string, std::string>;

/// Returns a gzipped tar archive that has the files in one folder, and names no owner.
std::string pack(const Files& files);

struct Unpacked {
    bool is_report = false; ///< `bytes` is for read_saved(), and not a dump
    std::string bytes;
};

/// Returns the archive's file of that name or, if `bytes` is no archive, `bytes` itself after any
/// decompression. Throws cli::UsageError if the archive is damaged or lacks the file, or if the
/// result would be larger than a dump may be.
Unpacked unpack(std::string bytes, const std::string& name);

} // namespace doctor
