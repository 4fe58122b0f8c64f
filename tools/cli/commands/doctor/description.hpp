// SPDX-License-Identifier: MIT
#pragma once

#include "dump.hpp"

namespace doctor {

/// What lspci -v, -vv or -vvv says about a function below its first line.
struct Description {
    /// The registers that the text shows, and the driver and the NUMA node.
    Function function;
    std::vector<Region> regions;
};

/// `text` is those lines in lower case, with one space before each word and nothing else between
/// them. So it does not matter how they were indented or wrapped.
Description read_description(std::string_view text);

} // namespace doctor
