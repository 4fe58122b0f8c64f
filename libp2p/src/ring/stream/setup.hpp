// SPDX-License-Identifier: MIT
#pragma once

#include "ring/memory.hpp"
#include "runtime/gate.hpp"

#include <p2p/internal/ring_core.hpp>

namespace p2p::detail {

/// Everything of a stream ring that belongs to the GPU's runtime.
struct GpuSide {
    std::shared_ptr<Runtime> runtime;
    std::vector<GpuMemory> slots;
    GpuMemory marker;
    GpuMemory credit; ///< its handle is null if the host writes the index
    std::unique_ptr<Gate> gate;
    StreamInfo info;
};

struct StreamSetup {
    RingMemory::Parts memory;
    GpuSide gpu;
};

/// Validates the options, allocates the memory, and decides by trial what waits.
StreamSetup set_up(const Peer& peer, GpuStream stream, const RingOptions& options);

} // namespace p2p::detail
