// SPDX-License-Identifier: MIT
/// @file
/// What has happened to a card. docs/monitoring.md is an introduction.
#pragma once

#include <p2p/error.hpp>

#include <chrono>
#include <vector>

namespace p2p {

/// One event in which gpup2p stopped a card's DMA or revoked pins.
struct Incident {
    /// When it happened, to the second.
    std::chrono::system_clock::time_point time;
    /// Its cause.
    Reason reason = Reason::none;
    /// Whether DMA to the affected pins was stopped.
    bool stopped = false;
    /// Whether that stopped all of the card's DMA.
    bool whole_card = false;
    /// Whether the process asked for the stop, or libp2p did so on its behalf.
    bool requested = false;
    /// How many pins were revoked.
    std::uint32_t revoked = 0;
    /// The process that caused it, or 0 if that is in another PID namespace.
    std::uint32_t pid = 0;
    /// The user of that process.
    std::uint32_t uid = 0;
    /// The name of that process, or an empty string if `pid` is 0.
    std::string command;
};

/// The result of `Peer::status()`. The counters cover all users of the card.
struct PeerStatus {
    /// Whether root has allowed the card's users to call `Peer::restart()`.
    bool users_may_restart = false;
    /// The number of pins that have been created.
    std::uint64_t pins_created = 0;
    /// The number of attempts to create a pin that have failed.
    std::uint64_t pins_refused = 0;
    /// The number of pins that have been revoked.
    std::uint64_t pins_revoked = 0;
    /// The number of incidents in which DMA was stopped.
    std::uint64_t stops = 0;
    /// The last 8 incidents, oldest first.
    std::vector<Incident> incidents;
};

} // namespace p2p
