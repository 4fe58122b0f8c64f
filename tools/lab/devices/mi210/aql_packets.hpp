// SPDX-License-Identifier: MIT
// Executes AQL packets, for the model in QEMU and for the simulated KFD.
#pragma once

#include "mi210/shader/dispatch.hpp"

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

/// The offset of the read pointer in amd_queue_t.
inline constexpr u64 queue_read_pointer = 128;

/// Executes the packets of one queue, each only after the previous one has ended.
class Processor {
public:
    struct Done {
        std::string line; ///< for the log: "barrier|pm4|KERNEL acquire SCOPE release SCOPE"
        u64 start;        ///< what `now` was when the packet began
    };

    /// Returns nothing if the packet waits or its kernel still runs. It must then be given again.
    std::optional<Done> process(const AddressSpace& memory,
                                const shader::Surroundings& surroundings, Words packet,
                                const shader::Origin& origin, u64 now);

    [[nodiscard]] bool runs_kernel() const { return kernel_.has_value(); }

private:
    bool run_kernel(const AddressSpace& memory, const shader::Surroundings& surroundings,
                    Words packet, const shader::Origin& origin);

    std::optional<shader::Dispatch> kernel_;
    std::array<u32, packet_words> kernel_packet_ = {};
    std::string name_;
    u64 start_ = 0;
};

} // namespace mi210::aql
