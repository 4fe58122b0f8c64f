// SPDX-License-Identifier: MIT
// Buffers whose memory both the CPU and the OpenCL device access directly, without a copy.
#pragma once

#include "runtime.hpp"

#include <p2p/pin.hpp>

#include <span>

namespace ocl {

// A runtime may silently keep a copy of CL_MEM_USE_HOST_PTR memory, and may do so for only some
// kinds of memory. For example, rusticl on amdgpu copies file mappings. So the next three functions
// find out by experiment, and every device of the context must pass.

/// Returns whether `mem` uses `memory` directly. The test briefly changes the first byte.
bool is_in_place(cl_context context, const Mem& mem, std::span<std::byte> memory);
/// Returns whether heap memory is used directly. The test runs once for each device.
bool wraps_in_place(cl_context context);
/// Returns whether mappings of the card's device file are used directly. The test uses a scratch
/// pin, because test values must not be written to the card's BAR.
bool wraps_mappings_in_place(cl_context context, const p2p::Peer& peer);

/// Creates a buffer that wraps `memory`, which must outlive it.
Mem wrap_memory(cl_context context, cl_mem_flags access, std::span<std::byte> memory);

/// Whether the runtime has cl_nv_create_buffer, which allocate_in_host() needs.
bool allocates_in_host(cl_context context);

struct HostBuffer {
    Mem mem;
    std::span<std::byte> memory; ///< valid while `mem` lives
};

HostBuffer allocate_in_host(cl_context context, std::size_t size);

/// Returns a sub-buffer of the first `size` bytes of `whole`, so that the runtime checks accesses
/// against the size that the program requested.
Mem front_of(const Mem& whole, cl_mem_flags access, std::size_t size);

} // namespace ocl
