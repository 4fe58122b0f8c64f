// SPDX-License-Identifier: MIT
#pragma once

#include <nlohmann/json.hpp>

#include <iostream>
#include <optional>

/// An empty optional is null.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
    template <typename Json>
    static void to_json(Json& json, const std::optional<T>& value) {
        json = value ? Json(*value) : Json();
    }
    template <typename Json>
    static void from_json(const Json& json, std::optional<T>& value) {
        value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
    }
};

namespace cli {

using Json = nlohmann::ordered_json;

/// Without `indent`, the text is one line. Bytes that are not valid UTF-8 are replaced.
inline std::string json_text(const Json& value, int indent = -1) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline void print(const Json& value) { std::cout << json_text(value) << std::flush; }

} // namespace cli
