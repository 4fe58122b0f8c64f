// SPDX-License-Identifier: MIT
// Explains, from what is in memory, what a card has done wrong. docs/card.md lists the codes.
#pragma once

#include "support/text.hpp"

#include <p2p/address.hpp>

#include <span>

namespace cli::verify {

using Bytes = std::vector<std::byte>;
using View = std::span<const std::byte>;

struct Finding {
    std::string code;
    std::string message;
    std::optional<std::int64_t> offset = {};
    std::optional<std::uint64_t> bytes = {};
    std::optional<p2p::BusAddress> address = {};
};

using Findings = std::vector<Finding>;

/// What the card should send: the frames of a file, a pattern, or anything if neither is given.
class Expectation {
public:
    /// The names for --pattern. `random` is for what the card reads, as it cannot be predicted.
    static std::vector<std::string> patterns() { return {"counter", "bytes", "zeros"}; }

    /// Throws UsageError unless the file is a regular one, and has at least one whole frame.
    Expectation(const std::string& path, std::string pattern, std::uint64_t frame_size);

    /// A file is played in a loop, and its last frame may be short.
    std::optional<Bytes> frame(std::uint64_t number);

private:
    std::ifstream file_;
    std::uint64_t file_size_ = 0;
    std::string pattern_;
    std::uint64_t frame_size_;
};

/// What a buffer and the guards around it held before the transfer, and what it should hold after.
struct Plan {
    /// Makes poison that is never 0x00 or 0xFF, and that differs from `data` in every byte.
    Plan(std::size_t guard_size, std::size_t buffer_size, std::optional<Bytes> data, unsigned seed);

    std::size_t guard;
    std::size_t size; ///< of the transfer, which the expected data may make less than the buffer's
    std::optional<Bytes> expected;
    Bytes poison; ///< guard, buffer and guard, like each `image` below
};

/// Returns nothing if the image shows a right transfer.
Findings diagnose_data(const Plan& plan, View image);

/// Returns the buffer, and whatever the card wrote behind it.
View written_part(const Plan& plan, View image);

/// Compares the image at the moment of the marker with the final one.
std::optional<Finding> diagnose_order(const Plan& plan, View at_marker, View image);

/// Explains why the marker has not become `wanted`. `page` is its page, without the canary.
Finding diagnose_missing_marker(const Plan& plan, View image, View page, std::uint32_t wanted);

/// Explains why the marker went from `before` to `word`, when it might have gone up to `limit`.
Finding diagnose_marker_value(std::uint32_t before, std::uint32_t word, std::uint32_t limit);

struct Fault {
    p2p::BusAddress address;
    bool read = false;
};

/// Returns the IOMMU fault that a line of the kernel's log reports for this card, if any.
std::optional<Fault> parse_fault(const std::string& line, const p2p::PciAddress& card);

/// An address range that the card was given.
struct Target {
    std::string name;
    p2p::Segment range;
};

Finding diagnose_fault(const Fault& fault, std::span<const Target> targets);

} // namespace cli::verify
