// SPDX-License-Identifier: MIT
// The GPU's side of clEnqueueWaitSignalAMD.
#pragma once

#include <p2p/internal/lifetime.hpp>
#include <p2p/internal/opencl.hpp>
#include <p2p/ring.hpp>

namespace p2p::detail::cl {

/// Queues kernels that poll one marker. Any thread may call any function.
class P2P_API SignalGate : Immovable {
public:
    /// Throws unless the device of `queue` passes the stream ring's trial.
    static void prove(const Api& api, const Peer& peer, cl_command_queue queue,
                      StreamMemory memory);

    /// Creates a marker that kernels can poll. `queue` is used only for the set-up.
    SignalGate(const Api& api, const Peer& peer, cl_command_queue queue, StreamMemory memory);
    ~SignalGate();

    /// Call this once.
    [[nodiscard]] Marker take_marker();

    /// Returns a ticket for one wait, or nothing if too many are pending.
    [[nodiscard]] std::optional<std::uint32_t> reserve();
    /// Queues a kernel that runs after the event `after`, until the marker has reached `value` or
    /// the ticket is released, and then a barrier. `event` may be null, which is faster.
    void enqueue(cl_command_queue queue, cl_event after, std::uint32_t value, std::uint32_t ticket,
                 cl_event* event);
    /// Returns whether the kernel has seen the marker reach its value.
    [[nodiscard]] bool has_passed(std::uint32_t ticket) const;
    /// Call this once for each ticket. It calls no OpenCL function.
    void release(std::uint32_t ticket);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace p2p::detail::cl
