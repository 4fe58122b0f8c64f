// SPDX-License-Identifier: MIT
#pragma once

#include "runtime.hpp"

namespace ocl {

/// Returns the extension function with this name, or null if the layer does not provide it.
void* find_extension_function(const char* name);

/// Implements clCreateBufferForPeerGPUP2P.
cl_mem CL_API_CALL create_for_peer(cl_context context, const char* peer, cl_mem_flags flags,
                                   size_t size, void* host, cl_int* error);

} // namespace ocl
