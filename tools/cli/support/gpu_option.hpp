// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>
#include <p2p/peer.hpp>

namespace cli {

/// Returns the GPU that --gpu selects, or libp2p's default for `peer` if `name` is empty.
inline p2p::Gpu chosen_gpu(const p2p::Peer& peer, const std::string& name) {
    // libp2p would offer host memory in its place, which these commands must not report as VRAM.
    if (peer.info().kind == p2p::PeerKind::software)
        throw p2p::Error(p2p::Reason::unsupported, "the software peer cannot access a GPU",
                         "use host memory");
    return name.empty() ? p2p::Gpu::nearest(peer) : p2p::Gpu::find(name);
}

} // namespace cli
