// SPDX-License-Identifier: MIT
// The figures of a ring, inside its process and from outside.
#pragma once

#include <p2p/ring.hpp>
#include <p2p/stats.h>

#include <sys/types.h>

#include <array>

namespace p2p::detail {

/// Any thread may call this at any time. A closed ring keeps its last figures.
P2P_API RingStats stats_of(const RingCore& ring);

/// A ring as its process describes it. Nothing here has been checked.
struct PublishedRing {
    std::uint64_t id = 0; ///< counts the process's rings from 1
    std::array<char, 16> peer = {};
    std::uint64_t frame_size = 0;
    std::uint32_t plays = 0;
    std::uint32_t on_gpu = 0;
    p2p_stats stats = {};
};

enum class ProcessState {
    running,
    stopped,      ///< by a signal or a debugger
    unresponsive, ///< it publishes nothing new, for example in a frozen cgroup
    unreadable,   ///< it publishes in another format
};

struct WatchedProcess {
    pid_t pid = 0;
    uid_t uid = 0;
    std::string name; ///< may have any bytes
    ProcessState state = ProcessState::unresponsive;
    /// How old the figures are. It is empty if there are none.
    std::optional<std::chrono::nanoseconds> age = {};
    std::vector<PublishedRing> rings = {};
};

/// Finds the processes that have rings and that the caller may inspect, in the order of their IDs.
/// It waits for each to publish anew, which takes about 0.1 s, and gives up after `patience`.
P2P_API std::vector<WatchedProcess> watch_processes(std::chrono::nanoseconds patience);

} // namespace p2p::detail
