// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/internal/opencl.hpp>

namespace cli {

namespace cl = p2p::detail::cl;

/// Creates a context of the devices.
cl::Owned<cl_context> create_context(const std::vector<cl_device_id>& devices);

/// Returns the path of the OpenCL layer, which is installed in the same directory as libp2p. Throws
/// if it is not there.
std::string layer_path();

/// Returns the variable's colon-separated list, with `item` appended unless it is already there.
std::string list_with(const char* variable, const std::string& item);

} // namespace cli
