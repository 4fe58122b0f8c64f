// SPDX-License-Identifier: MIT
// The registers of BAR 5 that the model gives a meaning. All others only store the written value.
// Offsets are in 32-bit words.
#pragma once

#include "mi210/bits.hpp"

#include <array>
#include <vector>

namespace mi210 {

namespace reg {

inline constexpr u32 count = 0x20000;

// The bus interface, and the boot firmware
inline constexpr u32 bios_scratch_7 = 0x53; ///< the video BIOS writes it when it posts the GPU
inline constexpr u32 config_memsize = 0xDE3;
inline constexpr u32 mp0_c2pmsg_33 = 0x16061;
inline constexpr u32 hdp_flush_remapped = 0x1FC00; ///< on the page that KFD maps for programs

// The interrupt handler
inline constexpr u32 ih_rb_cntl = 0x1120;
inline constexpr u32 ih_rb_base = 0x1121;
inline constexpr u32 ih_rb_base_hi = 0x1122;
inline constexpr u32 ih_rb_wptr = 0x1124;
inline constexpr u32 ih_rb_wptr_addr_hi = 0x1125;
inline constexpr u32 ih_rb_wptr_addr_lo = 0x1126;
inline constexpr u32 ih_doorbell_rptr = 0x1127;

// The two memory hubs: the graphics core's, and that of SDMA and the other engines
inline constexpr u32 invalidate_engines = 18;
inline constexpr u32 gc_invalidate_ack = 0x28B5;
inline constexpr u32 gc_page_table_base = 0x28EB; ///< a pair for each VMID
inline constexpr u32 mm_invalidate_ack = 0x1ABF5;
inline constexpr u32 mm_page_table_base = 0x1AC2B;
inline constexpr u32 mm_page_table_start = 0x1AC4B;
inline constexpr u32 mm_page_table_end = 0x1AC6B;
inline constexpr u32 fb_location_base = 0x1ACC0;
inline constexpr u32 fb_location_top = 0x1ACC1;
inline constexpr u32 agp_top = 0x1ACC2;
inline constexpr u32 agp_bottom = 0x1ACC3;

// The command processor
inline constexpr u32 cp_hqd = 0x3245; ///< the selected hardware queue, laid out as in `hqd`
inline constexpr u32 uconfig_start = 0xC000;
inline constexpr u32 rlc_clock_lsb = 0xEC24;
inline constexpr u32 rlc_clock_msb = 0xEC25;
inline constexpr u32 rlc_capture_clock = 0xEC26;

/// amdgpu's own ring on each SDMA engine, laid out as in `sdma_ring`.
inline constexpr std::array<u32, 5> sdma_gfx_ring = {0x12E0, 0x18E0, 0x1E080, 0x1E480, 0x1E880};

} // namespace reg

/// A compute queue: in registers, and in the descriptor (MQD) that a driver keeps in memory.
namespace hqd {
inline constexpr u32 offset_in_mqd = 128;
inline constexpr u32 active = 2;
inline constexpr u32 pq_base = 8;
inline constexpr u32 rptr_report_addr = 11;
inline constexpr u32 wptr_poll_addr = 13;
inline constexpr u32 doorbell_control = 15;
inline constexpr u32 pq_control = 17;
inline constexpr u32 dequeue_request = 24;
inline constexpr u32 aql_control = 53;
inline constexpr u32 count = 54;
} // namespace hqd

/// An SDMA queue: in registers, and in its descriptor in memory.
namespace sdma_ring {
inline constexpr u32 rb_cntl = 0;
inline constexpr u32 rb_base = 1;
inline constexpr u32 rptr_addr_hi = 8;
inline constexpr u32 rptr_addr_lo = 9;
inline constexpr u32 doorbell_offset = 0x2B; ///< in registers only
inline constexpr u32 count = 0x2C;
} // namespace sdma_ring

using Registers = std::vector<u32>;

} // namespace mi210
