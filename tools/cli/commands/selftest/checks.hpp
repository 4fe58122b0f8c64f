// SPDX-License-Identifier: MIT
// The checks that selftest runs. Outside card_check.hpp, the CPU takes the place of the card, and
// writes through the GPU's BAR. Each check returns a one-line summary if it passes, and throws if
// it fails.
#pragma once

#include <p2p/pin.hpp>

#include <stdexcept>

namespace cli::selftest {

/// A frame is small enough to stay in a GPU's caches, so that a missing flush shows as stale data.
inline constexpr std::size_t frame_words = 65536;
inline constexpr std::size_t frame_size = frame_words * sizeof(std::uint32_t);

/// Thrown if this machine cannot run a check. The check is then reported as skipped.
struct Unavailable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Subject {
    const p2p::Peer& peer;
    const p2p::Gpu& gpu;
    p2p::Route route;
    unsigned rounds;
};

/// Returns the test pattern. Word i of round r is r * 0x9E3779B9 + i, which the GPU kernel also
/// computes.
std::vector<std::uint32_t> frame_of(std::uint32_t round);

std::string check_bytes(const p2p::Pin& pin);
std::string check_markers(const Subject& subject);

} // namespace cli::selftest
