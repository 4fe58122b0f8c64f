// SPDX-License-Identifier: MIT
// BAR 4, through which tests control the model. A real MI210 has none, and amdgpu never maps it.
#pragma once

namespace mi210 {

inline constexpr int control_bar = 4;
inline constexpr unsigned control_bar_size = 4096;

/// Offsets of 32-bit registers.
enum ControlRegister : unsigned {
    /// Write: stalls amdgpu's own SDMA rings for this many milliseconds from now.
    stall_sdma = 0x0,
    /// Read: the number of reads of the HDP flush register that user space maps.
    hdp_reads = 0x4,
    /// Read: takes the event log collected since the previous read, starts a new one, and returns
    /// the length of the log taken. Its lines are "hdp" and "queue Q barrier|pm4|KERNEL acquire
    /// SCOPE release SCOPE".
    take_record = 0x8,
    /// Read: the next four bytes of the log that was taken.
    record_data = 0xC,
    /// Write: gives the caches this set of CacheFlaw.
    cache_flaws = 0x10,
    /// Read: how many coherent pages have a line in L2. Only the flaw unprobed_marker allows any.
    unprobed_pages = 0x14,
};

} // namespace mi210
