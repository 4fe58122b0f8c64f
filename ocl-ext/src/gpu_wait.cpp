// SPDX-License-Identifier: MIT
#include "gpu_wait.hpp"

#include "log.hpp"

#include <map>
#include <mutex>

namespace ocl {

namespace {

using cl::SignalGate;

/// The result of each trial so far. An empty text means that it passed.
struct Trials {
    std::mutex mutex;
    std::map<std::pair<cl_device_id, p2p::StreamMemory>, std::string> failures;
};

} // namespace

std::unique_ptr<SignalGate> prepare_gpu_wait(const p2p::Peer& peer, cl_context context,
                                             cl_device_id device, Pinned& pinned) {
    const p2p::StreamMemory memory = pinned.surface.info().placement == p2p::Placement::vram
                                         ? p2p::StreamMemory::vram
                                         : p2p::StreamMemory::host;
    auto& trials = immortal<Trials>();
    const std::scoped_lock lock(trials.mutex);
    const auto [trial, is_first] = trials.failures.try_emplace({device, memory});
    if (!trial->second.empty())
        return nullptr;
    try {
        const auto queue = context_of(context).queue(device);
        auto gate = std::make_unique<SignalGate>(next, peer, queue.get(), memory);
        if (is_first)
            SignalGate::prove(next, peer, queue.get(), memory);
        pinned.marker = gate->take_marker();
        return gate;
    } catch (const std::exception& error) {
        const auto* known = dynamic_cast<const p2p::Error*>(&error);
        const std::string cause(known ? known->cause() : error.what());
        if (is_first)
            trial->second = cause;
        notice("the host waits for signals on " + name_of(device) + ", because " + cause);
        return nullptr;
    }
}

} // namespace ocl
