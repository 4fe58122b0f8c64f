// SPDX-License-Identifier: MIT
#pragma once

namespace ocl {

/// Returns the extension function with this name, or null if the layer does not provide it.
void* find_extension_function(const char* name);

} // namespace ocl
