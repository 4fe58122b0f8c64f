// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/record.h>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace p2p::detail {

/// What a frame's number and its record mean together.
struct FrameReport {
    /// How many bytes of the slot count. A record whose length is 0 stands for all of them.
    std::uint64_t length = 0;
    /// The frames that the ring or the card itself has dropped since the previous one.
    std::uint64_t lost_before = 0;
    /// Whether the card has flagged the frame as damaged or truncated.
    bool flagged = false;
};

/// Follows the frames that a program uses, in order.
class FrameReports {
public:
    FrameReport read(std::uint64_t number, const p2p_record& record, std::uint64_t slot_size) {
        // A card that writes no sequence numbers leaves them at 0, so they never skip.
        const std::uint64_t by_card =
            sequence_ && record.sequence > *sequence_ ? record.sequence - *sequence_ - 1 : 0;
        const FrameReport report = {
            record.length != 0 ? std::min<std::uint64_t>(record.length, slot_size) : slot_size,
            std::max(number - next_, by_card),
            (record.flags & (P2P_RECORD_ERROR | P2P_RECORD_TRUNCATED)) != 0};
        next_ = number + 1;
        sequence_ = record.sequence;
        return report;
    }

    /// Returns the number after that of the last frame.
    [[nodiscard]] std::uint64_t next() const { return next_; }

private:
    std::uint64_t next_ = 0;
    std::optional<std::uint64_t> sequence_;
};

} // namespace p2p::detail
