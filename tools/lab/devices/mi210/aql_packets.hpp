// SPDX-License-Identifier: MIT
// What an AQL packet does, apart from the queue that carries it.
#pragma once

#include "mi210/address_space.hpp"

#include <optional>

namespace mi210::aql {

inline constexpr u32 packet_words = 16;
/// The type, in the header's low byte, of a slot that holds no packet.
inline constexpr std::uint16_t invalid = 1;

// Offsets in amd_signal_t
inline constexpr u64 signal_value = 8;
inline constexpr u64 signal_mailbox = 16;
inline constexpr u64 signal_event = 24;
inline constexpr u64 signal_start_time = 32;
inline constexpr u64 signal_end_time = 40;

/// The signal that falls when the packet has ended, or 0.
constexpr u64 completion_of(Words packet) { return pair(packet, 14); }

/// Returns "barrier|pm4|KERNEL acquire SCOPE release SCOPE"; or nothing, if it must be tried again.
std::optional<std::string> process(const AddressSpace& memory, Words packet);

} // namespace mi210::aql
