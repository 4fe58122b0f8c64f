// SPDX-License-Identifier: MIT
// Buffers whose bytes the CPU and the device both reach in place, with no copy between them.
#pragma once

#include "runtime.hpp"

#include <span>

namespace ocl {

/// Whether every device of the context uses CL_MEM_USE_HOST_PTR memory in place. A runtime may
/// keep a copy instead and never say so, so this is tried, once for each device.
bool wraps_in_place(cl_context context);

/// A buffer over `memory`, which must outlive it. Ask wraps_in_place() first.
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
