// SPDX-License-Identifier: MIT
#pragma once

#include <nlohmann/json.hpp>

#include <iostream>

namespace cli {

using Json = nlohmann::ordered_json;

/// Prints `value` as one line on standard output. Bytes that are not valid UTF-8 are replaced.
inline void print(const Json& value) {
    std::cout << value.dump(-1, ' ', false, Json::error_handler_t::replace) << std::endl;
}

} // namespace cli
