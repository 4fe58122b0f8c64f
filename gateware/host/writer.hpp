// SPDX-License-Identifier: MIT
// Controls the ring writer through its Linux driver. Failures throw std::runtime_error.
#pragma once

#include "p2pw_ioctl.h"

#include <p2p/ring.hpp>

namespace gateware {

class Writer {
public:
    explicit Writer(const p2p::Peer& card);
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    /// Halts the core, if this object started it.
    ~Writer();

    /// `setup.slots` and `setup.slot_count` are taken from `slots`.
    void start(p2pw_start setup, std::span<const p2p::BusAddress> slots) const;
    /// Starts the core on a new ring whose slots have `slot_bytes` each, with credits and records.
    void start(const p2p::Ring& ring, std::uint32_t slot_bytes, std::uint32_t frames = 0) const;
    /// Returns once the core has halted.
    void stop() const;

    [[nodiscard]] p2pw_status status() const;
    /// The address for RingOptions::credit_register.
    [[nodiscard]] p2p::BusAddress credit_register() const { return {status().credit_register}; }

private:
    int fd_;
};

} // namespace gateware
