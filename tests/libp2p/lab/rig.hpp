// SPDX-License-Identifier: MIT
#pragma once

#include "support/catch.hpp"

#include <labcard.hpp>
#include <p2p/p2p.hpp>

#include <cstring>
#include <random>

using namespace p2p::literals;
using namespace std::chrono_literals;

namespace test {

inline constexpr auto patience = 120s;

/// `size` is a multiple of 8.
inline std::vector<std::byte> noise(std::size_t size, std::uint64_t seed) {
    std::vector<std::byte> bytes(size);
    std::byte* out = bytes.data();
    for (std::size_t at = 0; at < size; at += sizeof seed) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        std::memcpy(out + at, &seed, sizeof seed);
    }
    return bytes;
}

inline bool same(std::span<const std::byte> a, std::span<const std::byte> b) {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
}

struct Lab {
    p2p::Peer peer = p2p::Peer::open();
    p2p::Gpu gpu = p2p::Gpu::nearest(peer);
    lab::Card card;

    static lab::Stream stream(const p2p::Ring& ring, std::uint64_t size, std::uint64_t frames) {
        return {.slots = {ring.slot_addresses().begin(), ring.slot_addresses().end()},
                .frame_size = size,
                .marker = ring.marker_address(),
                .credit = ring.credit_address(),
                .start = ring.marker().word(),
                .frames = frames};
    }
};

} // namespace test
