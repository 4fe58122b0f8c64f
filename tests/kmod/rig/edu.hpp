// SPDX-License-Identifier: MIT
#pragma once

#include "guest.hpp"

namespace test {

/// QEMU's edu device, driven through its registers as a card with no driver would be.
/// A transfer starts 100 ms after it is asked for.
class Edu {
public:
    static constexpr std::size_t memory_size = 2048;

    Edu();
    Edu(const Edu&) = delete;
    Edu& operator=(const Edu&) = delete;
    ~Edu();

    /// Fills the card's internal memory by DMA from a host pin.
    void load(std::span<const std::byte> bytes) const;
    /// Writes the card's internal memory, from `offset`, to a bus address.
    void write(p2p::BusAddress to, std::size_t length, std::size_t offset = 0) const;

private:
    void transfer(std::uint64_t from, std::uint64_t to, std::size_t length, bool outward) const;

    volatile std::uint64_t* registers_;
};

/// Enables the edu device with gpup2p until the end of the scope.
[[nodiscard]] Restore enable_edu(const p2p::EnableOptions& options = {});

} // namespace test
