// SPDX-License-Identifier: MIT

#include "runtime/gate.hpp"
#include "runtime/opencl/runtime.hpp"

#include <p2p/internal/signal_gate.hpp>

#include <bitset>
#include <mutex>

namespace p2p::detail::cl {

struct SignalGate::State {
    P2P_LOCAL State(const Api& api, const Peer& peer, cl_command_queue queue, StreamMemory memory)
        : runtime(api, queue), marker(runtime.marker(peer, memory, 0, true)),
          gate(runtime, {.marker = runtime.address(marker.gpu)}, {}, true) {
        runtime.load();
        // A kernel may still be running when this object is destroyed.
        for (const GpuMemory& used : {gate.control(), marker.gpu})
            runtime.own().context.attach(static_cast<cl_mem>(gate.state().handle.get()),
                                         used.handle);
    }

    OpenClRuntime runtime;
    Shared<Marker> marker;
    Gate gate;
    std::mutex kernel_mutex;

    std::mutex ticket_mutex;
    std::uint32_t last_ticket = 0;
    std::bitset<P2P_TICKETS> pending;
};

void SignalGate::prove(const Api& api, const Peer& peer, cl_command_queue queue,
                       StreamMemory memory) {
    OpenClRuntime runtime(api, queue);
    const Shared<Pin> slot = runtime.slot(peer, memory, page_size);
    const Shared<Marker> marker = runtime.marker(peer, memory, 0, true);
    run_trial({runtime, marker, slot});
}

SignalGate::SignalGate(const Api& api, const Peer& peer, cl_command_queue queue,
                       StreamMemory memory)
    : state_(std::make_unique<State>(api, peer, queue, memory)) {}

SignalGate::~SignalGate() = default;

Marker SignalGate::take_marker() { return std::move(state_->marker.card); }

std::optional<std::uint32_t> SignalGate::reserve() {
    const std::scoped_lock lock(state_->ticket_mutex);
    // A kernel also ends on a later ticket in its place, so that one must not be issued yet.
    const std::uint32_t ticket = state_->last_ticket + 1;
    if (state_->pending[ticket % P2P_TICKETS])
        return std::nullopt;
    state_->pending[ticket % P2P_TICKETS] = true;
    return state_->last_ticket = ticket;
}

void SignalGate::enqueue(cl_command_queue queue, cl_event after, std::uint32_t value,
                         std::uint32_t ticket, cl_event* event) {
    const std::scoped_lock lock(state_->kernel_mutex);
    state_->runtime.enqueue(queue, {Kernel::signal, state_->gate.state(), value, ticket},
                            {1, &after}, event);
    state_->runtime.own().barrier(queue);
}

bool SignalGate::has_passed(std::uint32_t ticket) const {
    return std::atomic_ref(state_->gate.page().passed[ticket % P2P_TICKETS]) == ticket;
}

void SignalGate::release(std::uint32_t ticket) {
    const std::scoped_lock lock(state_->ticket_mutex);
    std::atomic_ref(state_->gate.page().tickets[ticket % P2P_TICKETS]).store(ticket);
    state_->pending[ticket % P2P_TICKETS] = false;
}

} // namespace p2p::detail::cl
