// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/marker.hpp>

namespace p2p {

/// What wait_any() waits for on one marker. The marker must outlive the wait.
struct MarkerGoal {
    const Marker* marker = nullptr;
    std::uint64_t count = 0; ///< met once count() >= this
    /// If set, `count` is ignored, and the goal is met once word() is anything else.
    std::optional<std::uint32_t> changed_from = {};
};

struct WaitResult {
    WaitStatus status = WaitStatus::reached;
    std::size_t index = 0; ///< of the first goal that is met
};

/// Waits on many markers, of any peers, from one thread. A lost marker meets its goal, so that one
/// loss does not end the other waits: reading that marker then throws the reason.
[[nodiscard]] P2P_API WaitResult wait_any(std::span<const MarkerGoal> goals,
                                          std::chrono::nanoseconds timeout = forever,
                                          const WaitOptions& options = {});

} // namespace p2p
