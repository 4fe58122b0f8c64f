// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace p2p::detail {

/// VRAM with a KFD address, which the amd_rdma route needs and libdrm cannot give.
GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size);

} // namespace p2p::detail
