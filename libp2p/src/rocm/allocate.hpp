// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace p2p::detail {

/// Allocates VRAM through ROCm. The amd_rdma backend needs a KFD address, which a buffer from
/// libdrm does not have.
GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size);

} // namespace p2p::detail
