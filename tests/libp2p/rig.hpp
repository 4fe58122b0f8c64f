// SPDX-License-Identifier: MIT
#pragma once

#include "support/catch.hpp"
#include "support/waiting.hpp"

#include <p2p/p2p.hpp>

#include <cstring>
#include <poll.h>

using namespace std::chrono_literals;

namespace test {

/// A timeout that is long enough for a loaded machine. A passing test never reaches it.
inline constexpr auto patience = 60s;

/// Returns the name of the error code that `action` throws.
template <typename Action>
std::string error_code_of(Action action) {
    try {
        action();
    } catch (const p2p::Error& error) {
        return std::string(to_string(error.reason()));
    }
    return "no error";
}

inline bool readable(int fd, std::chrono::milliseconds timeout = 0ms) {
    pollfd entry{fd, POLLIN, 0};
    return poll(&entry, 1, static_cast<int>(timeout.count())) == 1;
}

inline std::uint64_t first_word(std::span<const std::byte> data) {
    std::uint64_t word = 0;
    std::memcpy(&word, data.data(), sizeof word);
    return word;
}

/// The software peer, and the card's side of a ring. Each frame starts with its own number.
struct Rig {
    p2p::Peer peer = p2p::Peer::open("software");
    p2p::SoftwareCard card;
    std::uint64_t start = 0;
    std::uint64_t done = 0;

    [[nodiscard]] p2p::BusAddress slot(const p2p::Ring& ring) const {
        return ring.slot_addresses()[done % ring.slot_addresses().size()];
    }
    void finish(const p2p::Ring& ring) {
        card.signal(ring.marker_address(), static_cast<std::uint32_t>(start + ++done));
    }
    void capture(const p2p::Ring& ring, unsigned frames = 1) {
        for (; frames != 0; --frames) {
            card.write(slot(ring), std::as_bytes(std::span(&done, 1)));
            finish(ring);
        }
    }
    std::uint64_t play(const p2p::Ring& ring) {
        std::uint64_t word = 0;
        card.read(slot(ring), std::as_writable_bytes(std::span(&word, 1)));
        finish(ring);
        return word;
    }
    /// Returns the ring's credit word (its consumer or producer index), minus the start value.
    [[nodiscard]] std::uint32_t credit(const p2p::Ring& ring) const {
        return card.load(ring.credit_address()) - static_cast<std::uint32_t>(start);
    }
};

} // namespace test
