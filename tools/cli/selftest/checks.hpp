// SPDX-License-Identifier: MIT
// What selftest tries. The CPU stands in for the card, by writing through the GPU's BAR.
// Each check returns a line about what it saw, or throws.
#pragma once

#include <p2p/pin.hpp>

#include <stdexcept>

namespace cli::selftest {

/// Small enough to stay in a GPU's caches, where stale data would show.
inline constexpr std::size_t frame_words = 65536;
inline constexpr std::size_t frame_size = frame_words * sizeof(std::uint32_t);

/// This machine cannot run the check, which is no failure.
struct Unavailable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Subject {
    const p2p::Peer& peer;
    const p2p::Gpu& gpu;
    p2p::Route route;
    unsigned rounds;
};

/// Word i of round r is r * 0x9E3779B9 + i, which the OpenCL kernel computes too.
std::vector<std::uint32_t> frame_of(std::uint32_t round);

std::string check_bytes(const p2p::Pin& pin);
std::string check_markers(const Subject& subject);

} // namespace cli::selftest
