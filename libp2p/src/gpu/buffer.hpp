// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/gpu.hpp>

namespace p2p::detail {

/// The alignment that makes amdgpu serve `size` as one block; a page where none would.
std::uint64_t block_alignment(const Gpu& gpu, std::uint64_t size);

GpuBuffer allocate_aligned(const Gpu& gpu, std::uint64_t size, std::uint64_t alignment);

} // namespace p2p::detail
