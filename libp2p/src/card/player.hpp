// SPDX-License-Identifier: MIT
#pragma once

#include "base/worker.hpp"

#include <p2p/address.hpp>

#include <vector>

namespace p2p::detail::software {

/// Plays the card's side of a ring on a thread of its own. See docs/rings.md.
class Player {
public:
    /// What the registers of a real card would hold.
    struct Setup {
        std::vector<BusAddress> slots;
        std::uint64_t frame_size = 0;
        BusAddress marker;
        BusAddress credit;
        std::uint32_t start = 0;
        bool playout = false;
        bool free_running = false;
    };

    /// Returns whether the environment asks for a file or a frame rate.
    static bool is_requested();

    /// Reads the environment, and throws if it is not valid.
    explicit Player(Setup setup);

    /// Starts with frame `first`, unless the program plays the card itself.
    void begin(std::uint64_t first);
    void end() { worker_.reset(); }

private:
    using Clock = Worker::Clock;

    Clock::duration step();
    [[nodiscard]] bool has_credit() const;
    void capture() const;

    const Setup setup_;
    Fd file_;
    std::uint64_t file_size_ = 0;
    Clock::duration period_ = {};

    std::uint64_t next_ = 0;
    Clock::time_point due_;
    Clock::time_point last_frame_;
    std::optional<Worker> worker_;
};

} // namespace p2p::detail::software
