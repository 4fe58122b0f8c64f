// SPDX-License-Identifier: MIT
#pragma once

#include "ring/state.hpp"
#include "runtime/gate.hpp"

namespace p2p::detail {

/// Everything of a stream ring that belongs to the GPU's runtime.
struct GpuSide {
    std::shared_ptr<Runtime> runtime;
    std::vector<GpuMemory> slots;
    GpuMemory marker;
    GpuMemory credit; ///< its handle is null if the host writes the index
    std::unique_ptr<Gate> gate;
    StreamWait waiter = StreamWait::host;
    std::string fallback_reason;
};

struct StreamSetup {
    RingOptions options;
    RingMemory memory;
    std::unique_ptr<GpuSide> gpu;
};

/// Validates the options, allocates the memory, and decides by trial what waits.
StreamSetup set_up(const Peer& peer, GpuStream stream, const StreamOptions& options);

} // namespace p2p::detail
