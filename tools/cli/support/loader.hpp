// SPDX-License-Identifier: MIT
// Finds the OpenCL loader that a program will use, and checks whether it supports layers.
#pragma once

#include <string>

namespace cli {

/// Returns the path of the loader that `program` links against, which may depend on its RPATH. If
/// it links against none, returns the one that dlopen() finds.
std::string find_loader(const std::string& program);

bool takes_layers(const std::string& loader);

} // namespace cli
