// SPDX-License-Identifier: MIT
// Which OpenCL loader a program gets, and what that loader can do.
#pragma once

#include <string>

namespace cli {

/// The file that `program` links, which an RPATH may choose; or else the one it would dlopen.
std::string find_loader(const std::string& program);

bool takes_layers(const std::string& loader);

} // namespace cli
