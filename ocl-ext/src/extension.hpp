// SPDX-License-Identifier: MIT
#pragma once

namespace ocl {

/// One of the functions that the layer adds, or null.
void* find_extension_function(const char* name);

} // namespace ocl
