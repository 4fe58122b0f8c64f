// SPDX-License-Identifier: MIT
// Everything that doctor learned on a running machine, so that its analysis can be repeated
// elsewhere.
#pragma once

#include "commands/doctor/report.hpp"

namespace report {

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
    doctor::Machine machine;
    std::string peer; ///< the selectors that doctor was given
    std::string gpu;
    std::vector<SavedTrial> trials;

    /// Runs `trial` wherever doctor would, and keeps the outcomes.
    void record(const doctor::Trial& trial);
    /// An empty selector stands for the saved one. For a pair that was not tried, doctor predicts.
    [[nodiscard]] doctor::Report analyse(const std::string& other_peer = {},
                                         const std::string& other_gpu = {}) const;
};

std::string to_json(const Saved& saved);
/// Throws doctor::BadInput unless `text` is what to_json() returns, in this or another release.
Saved read_saved(std::string_view text);

} // namespace report
