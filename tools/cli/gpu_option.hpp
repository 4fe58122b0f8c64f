// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace cli {

/// The GPU that --gpu names; without a name, libp2p's choice for `peer`.
inline p2p::Gpu chosen_gpu(const p2p::Peer& peer, const std::string& name) {
    return name.empty() ? p2p::Gpu::nearest(peer) : p2p::Gpu::find(name);
}

} // namespace cli
