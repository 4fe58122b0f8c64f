// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace test {

using Words = std::vector<std::uint32_t>;

/// The card that GPUP2P_PEER selects: either the software card, or the lab's card, which uses DMA.
class Card {
public:
    static std::unique_ptr<Card> open();
    virtual ~Card() = default;

    /// The lab's card moves whole blocks of 128 words.
    virtual void write(std::uint64_t address, const Words& words) = 0;
    virtual Words read(std::uint64_t address, std::size_t count) = 0;
    virtual void signal(std::uint64_t marker, std::uint32_t value) = 0;
    /// Reads the word at the start of a page, such as a ring's index.
    virtual std::uint32_t load(std::uint64_t address) = 0;

    /// Returns the address of a mappable BAR range of at least 128 KiB.
    virtual std::uint64_t window() = 0;
    virtual Words read_window(std::uint64_t address, std::size_t count) = 0;
    /// Removes the card, which revokes its pins. Open the card again to go on.
    virtual void unplug() = 0;
};

bool peer_is_software();

} // namespace test
