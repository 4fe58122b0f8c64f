// SPDX-License-Identifier: MIT
// Finds out whether a card is still writing to memory that is about to be released. Rings and
// `gpup2p pin` use this when nobody has told them that the card has stopped.
#pragma once

#include <p2p/marker.hpp>

namespace p2p::detail {

class P2P_API CardActivity {
public:
    using Clock = std::chrono::steady_clock;

    /// Records that the card was seen to have finished `frames` frames in total.
    void note(std::uint64_t frames, Clock::time_point now);

    /// Records that a wait for a frame has timed out, which suggests that the card is slow.
    void note_timeout() { timed_out_ = true; }

    /// Watches the marker and samples of `buffers`, which it may overwrite unless they have been
    /// exported or belong to a GPU's runtime. One frame may still be in flight from a card that was
    /// told to stop, so only a write after that counts.
    [[nodiscard]] bool continues(const Marker& marker, std::span<const Pin> buffers) const;

private:
    std::uint64_t frames_ = 0;
    Clock::time_point time_;
    std::optional<Clock::duration> period_;
    bool timed_out_ = false;
};

} // namespace p2p::detail
