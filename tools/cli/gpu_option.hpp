// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace cli {

/// Returns the GPU that --gpu selects, or libp2p's default for `peer` if `name` is empty.
inline p2p::Gpu chosen_gpu(const p2p::Peer& peer, const std::string& name) {
    return name.empty() ? p2p::Gpu::nearest(peer) : p2p::Gpu::find(name);
}

} // namespace cli
