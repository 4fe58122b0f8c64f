// SPDX-License-Identifier: MIT
// Executes a single AQL packet, independently of the queue that contains it.
#pragma once

#include "mi210/address_space.hpp"

#include <optional>

namespace mi210::aql {

inline constexpr u32 packet_words = 16;
/// The packet type, in the header's low byte, that marks an empty slot.
inline constexpr std::uint16_t invalid = 1;

// Offsets in amd_signal_t
inline constexpr u64 signal_value = 8;
inline constexpr u64 signal_mailbox = 16;
inline constexpr u64 signal_event = 24;
inline constexpr u64 signal_start_time = 32;
inline constexpr u64 signal_end_time = 40;

/// Returns the signal to decrement when the packet completes, or 0.
constexpr u64 completion_of(Words packet) { return pair(packet, 14); }

/// Executes the packet and returns "barrier|pm4|KERNEL acquire SCOPE release SCOPE" for the log.
/// Returns nothing if the packet must wait and be retried.
std::optional<std::string> process(const AddressSpace& memory, Words packet);

} // namespace mi210::aql
