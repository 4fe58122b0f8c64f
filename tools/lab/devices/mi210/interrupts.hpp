// SPDX-License-Identifier: MIT
// The interrupt handler (IH): a ring of events in system memory, and an MSI for each.
#pragma once

#include "mi210/registers.hpp"
#include "pci_device.hpp"

namespace mi210 {

struct Interrupt {
    u32 client;
    u32 source;
    u32 ring;
    u32 pasid; ///< 0 for amdgpu's own queues
    u32 context;
};

/// The GPU's 100 MHz clock.
inline u64 ticks(lab::pci::Host& host) { return u64(host.now().count()) / 10; }

class Interrupts {
public:
    Interrupts(lab::pci::Host& host, Registers& registers) : host_(host), registers_(registers) {}

    void raise(const Interrupt& interrupt) const;
    /// Ignores every doorbell except the one to which the driver writes its read pointer.
    void ring_doorbell(u32 doorbell, u32 value) const;

private:
    lab::pci::Host& host_;
    Registers& registers_;
};

} // namespace mi210
