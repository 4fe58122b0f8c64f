// SPDX-License-Identifier: MIT
#pragma once

#include "storage.hpp"

#include <p2p/internal/signal_gate.hpp>

namespace ocl {

/// For GPUP2P_WAIT=gpu: replaces the marker in `pinned` by one that the kernels of `device` can
/// poll. If they cannot, this says why, changes nothing and returns null.
std::unique_ptr<cl::SignalGate> prepare_gpu_wait(const p2p::Peer& peer, cl_context context,
                                                 cl_device_id device, Pinned& pinned);

} // namespace ocl
