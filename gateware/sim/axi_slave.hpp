// SPDX-License-Identifier: MIT
#pragma once

#include "ports.hpp"

#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <vector>

namespace gateware {

/// Stands in for a PCIe core's AXI4 slave. It throws if the master breaks a rule of AXI.
class AxiSlave {
public:
    explicit AxiSlave(unsigned width) : width_(width) {}

    /// Receives each contiguous part of a burst, just before the burst is answered. Returning false
    /// makes that answer an error.
    std::function<bool(std::uint64_t address, std::span<const std::byte> bytes)> on_write;
    /// Called in the first cycle in which the master offers an address.
    std::function<void(std::uint64_t address)> on_offer = [](std::uint64_t) {};

    unsigned stall_percent = 0; ///< how often each channel is held up
    unsigned latency = 16;      ///< cycles from a burst's last beat to its answer

    void drive(Inputs& in, std::minstd_rand& random);
    void sample(const Inputs& in, const Outputs& out);

    /// Returns whether nothing is offered, and nothing awaits its answer.
    [[nodiscard]] bool idle() const;
    [[nodiscard]] std::size_t unanswered() const { return addresses_.size() + bursts_.size(); }

private:
    struct Address {
        std::uint64_t first = 0;
        std::uint64_t beats = 0;
        bool operator==(const Address&) const = default;
    };
    struct Data {
        Beat bytes = {};
        std::uint64_t strobes = 0;
        bool last = false;
        bool operator==(const Data&) const = default;
    };
    struct Burst {
        std::uint64_t address = 0; // of the first beat's lane 0
        std::vector<Data> beats;
        std::uint64_t due = 0;
    };

    void sample_address(const Inputs& in, const Outputs& out);
    void sample_data(const Inputs& in, const Outputs& out);
    void join();
    [[nodiscard]] bool deliver(const Burst& burst) const;

    unsigned width_;
    std::uint64_t cycle_ = 0;
    bool answered_ = false;
    std::optional<Address> stalled_address_;
    std::optional<Data> stalled_data_;
    std::deque<Address> addresses_;
    std::deque<Data> data_;
    std::deque<Burst> bursts_;
};

} // namespace gateware
