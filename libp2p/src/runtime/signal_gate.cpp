// SPDX-License-Identifier: MIT

#include "runtime/gate.hpp"
#include "runtime/memory.hpp"
#include "runtime/opencl.hpp"

#include <p2p/internal/signal_gate.hpp>

#include <bitset>
#include <mutex>

namespace p2p::layer {

using namespace detail;

struct SignalGate::State {
    P2P_LOCAL State(const Peer& peer, void* queue, StreamMemory memory)
        : runtime(std::make_shared<OpenClRuntime>(queue)),
          marker(StreamAllocator(peer, *runtime, memory).marker(0, true)),
          gate(*runtime, {.marker = runtime->address(marker.gpu)}, {}, true) {
        runtime->load();
        // A kernel may still be running when this object is destroyed.
        OpenClRuntime::attach(gate.state(), gate.control().handle);
        OpenClRuntime::attach(gate.state(), marker.gpu.handle);
    }

    std::shared_ptr<OpenClRuntime> runtime;
    Shared<Marker> marker;
    Gate gate;
    std::mutex kernel_mutex;

    std::mutex ticket_mutex;
    std::uint32_t last_ticket = 0;
    std::bitset<P2P_TICKETS> pending;
};

void SignalGate::prove(const Peer& peer, _cl_command_queue* queue, StreamMemory memory) {
    const auto runtime = std::make_shared<OpenClRuntime>(queue);
    const StreamAllocator allocate(peer, *runtime, memory);
    const Shared<Pin> slot = allocate.slot(page_size);
    const Shared<Marker> marker = allocate.marker(0, true);
    runtime->load();
    run_trial({*runtime, marker, slot});
}

SignalGate::SignalGate(const Peer& peer, _cl_command_queue* queue, StreamMemory memory)
    : state_(std::make_unique<State>(peer, queue, memory)) {}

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

void SignalGate::enqueue(_cl_command_queue* queue, void* after, std::uint32_t value,
                         std::uint32_t ticket, void** event) {
    const std::scoped_lock lock(state_->kernel_mutex);
    state_->runtime->enqueue(queue, {Kernel::signal, state_->gate.state(), value, ticket}, after,
                             event);
    state_->runtime->barrier_on(queue);
}

bool SignalGate::has_passed(std::uint32_t ticket) const {
    return std::atomic_ref(state_->gate.page().passed[ticket % P2P_TICKETS]) == ticket;
}

void SignalGate::release(std::uint32_t ticket) {
    const std::scoped_lock lock(state_->ticket_mutex);
    std::atomic_ref(state_->gate.page().tickets[ticket % P2P_TICKETS]).store(ticket);
    state_->pending[ticket % P2P_TICKETS] = false;
}

} // namespace p2p::layer
