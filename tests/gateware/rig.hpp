// SPDX-License-Identifier: MIT
// A ring in simulated memory, which checks every write that the RTL makes.
#pragma once

#include "board.hpp"
#include "p2pw_registers.h"
#include "support/catch.hpp"

#include <p2p/record.h>

using Bytes = std::vector<std::byte>;

/// The four widths, and one build with unusual parameters.
inline constexpr unsigned models = 5;

struct Received {
    Bytes bytes; ///< all that was written to the slot, which has no gaps
    p2p_record record = {};
};

struct Rig {
    Rig(unsigned model, unsigned seed);

    /// Writes the setup registers and the credit, and starts the core.
    void start(std::uint32_t mode, std::uint32_t frame_limit = 0);
    void set_up(std::uint32_t mode, std::uint32_t frame_limit = 0);
    /// Tells the core that the host has released this many frames.
    void release(std::size_t frames);
    /// Runs until `done` returns true, and fails the test if that takes too long.
    void run_until(const std::function<bool()>& done);
    /// Waits for the core to halt, checks that the bus is then idle, and returns STATUS.
    std::uint32_t await_halt();
    void add_back_pressure();
    /// Makes the source send random frames of up to `longest` bytes for ever.
    void send_random_frames(std::size_t longest);
    unsigned pick(unsigned below) { return static_cast<unsigned>(random() % below); }

    std::mt19937 random;
    gateware::Board board;
    std::vector<std::uint64_t> slots;
    std::uint64_t marker = 0;
    std::uint32_t slot_bytes = 0;
    std::uint32_t first_count = 0;

    std::vector<gateware::Frame> sent;
    std::vector<Received> received; ///< since the last start
    std::size_t released = 0;
    std::uint64_t offers = 0;
    std::uint64_t last_offer = 0;       ///< the cycle
    std::uint64_t last_data_answer = 0; ///< likewise
    std::uint64_t marker_delay = 0;     ///< the most cycles from that answer to a marker's offer
    std::uint64_t writes_until_error = ~std::uint64_t{0};
    bool failed = false;

private:
    bool write(std::uint64_t address, std::span<const std::byte> bytes);
    void offer(std::uint64_t address);

    Received current_;
    std::size_t markers_offered_ = 0;
    bool needs_credit_ = true;
};

/// Checks that a frame arrived as it was sent, but for being cut to its slot.
void check_frame(const Rig& rig, const Received& got, const gateware::Frame& sent);
