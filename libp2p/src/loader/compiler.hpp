// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/stream_ring.hpp>

namespace p2p::detail::gpu {

/// Compiles the source with hipRTC or NVRTC. The result is kept until the process exits.
const std::string& compile(GpuApi api, const std::string& architecture, const std::string& source);

} // namespace p2p::detail::gpu
