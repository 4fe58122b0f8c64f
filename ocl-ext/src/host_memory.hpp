// SPDX-License-Identifier: MIT
// Buffers whose bytes the CPU and the device both reach in place, with no copy between them.
#pragma once

#include "runtime.hpp"

#include <p2p/pin.hpp>

#include <span>

namespace ocl {

// A runtime may keep a copy of CL_MEM_USE_HOST_PTR memory and never say so, and it may do that for
// some memory only: rusticl on amdgpu copies a file's mapping. So each of these is a trial, which
// every device of the context must pass.

/// Whether `mem` is `memory` itself. Changes its first byte for a moment.
bool is_in_place(cl_context context, const Mem& mem, std::span<std::byte> memory);
/// Whether the heap is used in place. Tried once for each device.
bool wraps_in_place(cl_context context);
/// The same for mappings of the peer's node. Tries a scratch pin, as a window takes no test values.
bool wraps_mappings_in_place(cl_context context, const p2p::Peer& peer);

/// A buffer over `memory`, which must outlive it.
Mem wrap_memory(cl_context context, cl_mem_flags access, std::span<std::byte> memory);

/// Whether the runtime has cl_nv_create_buffer, which allocate_in_host() needs.
bool allocates_in_host(cl_context context);

struct HostBuffer {
    Mem mem;
    std::span<std::byte> memory; ///< valid while `mem` lives
};

HostBuffer allocate_in_host(cl_context context, std::size_t size);

/// The first `size` bytes of `whole`, so that the runtime checks the bounds the program asked for.
Mem front_of(const Mem& whole, cl_mem_flags access, std::size_t size);

} // namespace ocl
