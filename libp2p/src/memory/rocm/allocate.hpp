// SPDX-License-Identifier: MIT
#pragma once

#include "loader/hsa.hpp"

namespace p2p::detail {

/// Allocates VRAM through ROCm. The amd_rdma backend needs a KFD address, which a buffer from
/// libdrm does not have.
GpuBuffer allocate_through_hsa(const Gpu& gpu, std::uint64_t size);

/// Allocates a page of VRAM in which a running kernel sees other devices' writes.
std::shared_ptr<void> allocate_uncached_page(hsa::Handle agent);

} // namespace p2p::detail
