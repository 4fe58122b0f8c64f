// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace p2p::detail {

/// Returns the alignment that makes amdgpu allocate `size` bytes as one contiguous block, or the
/// page size if no alignment would do that.
std::uint64_t block_alignment(const Gpu& gpu, std::uint64_t size);

GpuBuffer allocate_aligned(const Gpu& gpu, std::uint64_t size, std::uint64_t alignment);

} // namespace p2p::detail
