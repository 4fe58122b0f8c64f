// SPDX-License-Identifier: MIT
#pragma once

#include "axi_slave.hpp"

namespace gateware {

struct Frame {
    std::vector<std::byte> bytes;
    bool damaged = false;
};

/// Everything around the ring writer: its clock, a source of frames, a PCIe core and a host. Both
/// the simulation and the lab's RTL card use it.
class Board {
public:
    /// Resets the RTL. `seed` decides every random delay.
    Board(std::unique_ptr<Rtl> rtl, unsigned seed);

    /// Asked for a frame whenever the AXI-Stream input has none.
    std::function<std::optional<Frame>()> source = [] { return std::nullopt; };
    std::function<void()> on_interrupt = [] {};
    unsigned source_stall_percent = 0;
    bool bus_master = true;
    AxiSlave bus;

    void run(std::uint64_t cycles);
    /// Accesses a register over AXI-Lite, while everything else goes on. Both throw if the RTL does
    /// not answer. write() returns whether the answer was OKAY.
    std::uint32_t read(std::uint64_t offset);
    bool write(std::uint64_t offset, std::uint32_t value, unsigned strobes = 0xF);

    /// The number of cycles since the reset. The RTL's timestamp counts 4 ns for each.
    [[nodiscard]] std::uint64_t now() const { return cycle_; }
    [[nodiscard]] unsigned width() const { return rtl_->width(); }
    /// Returns whether the RTL has taken only a part of a frame.
    [[nodiscard]] bool in_frame() const { return frame_ && sent_ != 0; }

private:
    Outputs tick();
    void drive_source();
    Outputs await(std::uint64_t Outputs::*answer);

    std::unique_ptr<Rtl> rtl_;
    std::minstd_rand random_;
    Inputs in_;
    std::uint64_t cycle_ = 0;
    std::optional<Frame> frame_;
    std::size_t sent_ = 0;
};

} // namespace gateware
