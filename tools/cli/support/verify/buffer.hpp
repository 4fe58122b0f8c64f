// SPDX-License-Identifier: MIT
#pragma once

#include "diagnosis.hpp"
#include "support/memory_options.hpp"

namespace cli::verify {

/// A pinned buffer between two guards, which catch what the card writes beside it.
class Buffer {
public:
    static constexpr std::size_t guard = 64 << 10;

    Buffer(const p2p::Peer& card, const MemoryOptions& memory, std::uint64_t size, bool contiguous);

    /// Makes a plan for the next transfer, and fills the memory with its poison.
    void prepare(std::optional<Bytes> expected, unsigned seed);
    /// Reads the memory into `image`, beginning with the bytes that the card writes last.
    void read(Bytes& image) const;

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const p2p::Pin& pin() const { return pin_; }
    /// These two leave out the guards.
    [[nodiscard]] std::vector<p2p::Segment> segments() const;
    [[nodiscard]] std::span<std::byte> map() const { return pin_.map().subspan(guard, size_); }

private:
    std::uint64_t size_;
    p2p::Pin pin_;
    Plan plan_{0, 0, std::nullopt, 0};
};

} // namespace cli::verify
