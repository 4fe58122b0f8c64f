// SPDX-License-Identifier: MIT
// BAR 4, which a real MI210 lacks and amdgpu never maps. Tests steer the model through it.
#pragma once

namespace mi210 {

inline constexpr int control_bar = 4;
inline constexpr unsigned control_bar_size = 4096;

/// Offsets of 32-bit registers.
enum ControlRegister : unsigned {
    /// Write: the kernel's SDMA rings stand still for this many milliseconds from now.
    stall_sdma = 0x0,
    /// Read: how often the HDP flush register that programs map has been read.
    hdp_reads = 0x4,
    /// Read: the length of the record since the last such read, which starts the next one. Its
    /// lines are "hdp" and "queue Q barrier|pm4|KERNEL acquire SCOPE release SCOPE".
    take_record = 0x8,
    /// Read: the next four bytes of the record that was taken.
    record_data = 0xC,
};

} // namespace mi210
