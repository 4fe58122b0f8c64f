// SPDX-License-Identifier: MIT
// The routes. To add one, add a row to the table.
#pragma once

#include <p2p/pin_info.hpp>

#include <linux/gpup2p.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace p2p::detail {

struct RouteTraits {
    Route route;
    /// The route's number in the ioctls. It never changes, and it does not imply a priority.
    std::uint32_t id;
    /// The name in messages, JSON, --route and GPUP2P_ROUTE.
    std::string_view name;
    /// The kernel module that contains the route.
    std::string_view module;
};

/// The rows are in order of priority, which is the order in which the kernel module tries the
/// routes for Route::automatic.
inline constexpr std::array routes_by_priority = {
    RouteTraits{Route::ttm, GPUP2P_ROUTE_TTM, "ttm", "gpup2p_ttm"},
    RouteTraits{Route::dmabuf, GPUP2P_ROUTE_DMABUF, "dmabuf", "gpup2p"},
    RouteTraits{Route::amd_rdma, GPUP2P_ROUTE_AMD_RDMA, "amd_rdma", "gpup2p_amd_rdma"},
};

/// Not a route, but a request to try each of them in turn.
inline constexpr RouteTraits automatic_route = {Route::automatic, GPUP2P_ROUTE_AUTO, "auto", ""};

/// Everything that a user can select: automatic_route, followed by routes_by_priority.
inline constexpr auto route_choices = [] {
    std::array<RouteTraits, routes_by_priority.size() + 1> all = {automatic_route};
    std::copy(routes_by_priority.begin(), routes_by_priority.end(), all.begin() + 1);
    return all;
}();

// libp2p converts between Route and the ID with a cast, and uses both as array indexes.
static_assert(std::all_of(route_choices.begin(), route_choices.end(), [](const RouteTraits& each) {
    return static_cast<std::uint32_t>(each.route) == each.id && each.id < GPUP2P_ROUTE_SLOTS;
}));

/// Returns null for a value that is not in the table, as a newer kernel module might report.
constexpr const RouteTraits* find_route(Route route) {
    for (const RouteTraits& each : route_choices) {
        if (each.route == route)
            return &each;
    }
    return nullptr;
}

/// Returns null if `name` is not one of route_choices.
constexpr const RouteTraits* find_route(std::string_view name) {
    for (const RouteTraits& each : route_choices) {
        if (each.name == name)
            return &each;
    }
    return nullptr;
}

} // namespace p2p::detail
