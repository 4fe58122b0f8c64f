// SPDX-License-Identifier: MIT
// The routes. To add one, add a row to the table.
#pragma once

#include <p2p/pin_info.hpp>

#include <linux/gpup2p.h>

#include <algorithm>
#include <array>
#include <span>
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

/// All that a user can select. The first row is no route, but a request to try the others in turn.
inline constexpr std::array route_choices = {
    RouteTraits{Route::automatic, GPUP2P_ROUTE_AUTO, "auto", ""},
    RouteTraits{Route::ttm, GPUP2P_ROUTE_TTM, "ttm", "gpup2p_ttm"},
    RouteTraits{Route::dmabuf, GPUP2P_ROUTE_DMABUF, "dmabuf", "gpup2p"},
    RouteTraits{Route::amd_rdma, GPUP2P_ROUTE_AMD_RDMA, "amd_rdma", "gpup2p_amd_rdma"},
};

/// The routes, in the order in which the kernel module tries them.
inline constexpr std::span routes_by_priority = std::span(route_choices).subspan<1>();

// libp2p converts between Route and the ID with a cast, and uses both as array indexes.
static_assert(std::all_of(route_choices.begin(), route_choices.end(), [](const RouteTraits& each) {
    return static_cast<std::uint32_t>(each.route) == each.id && each.id < GPUP2P_ROUTE_SLOTS;
}));

/// Returns null for a value that is not in the table, as a newer kernel module might report.
constexpr const RouteTraits* find_route(Route route) {
    const auto* found = std::ranges::find(route_choices, route, &RouteTraits::route);
    return found != route_choices.end() ? found : nullptr;
}

/// Returns null if `name` is not one of route_choices.
constexpr const RouteTraits* find_route(std::string_view name) {
    const auto* found = std::ranges::find(route_choices, name, &RouteTraits::name);
    return found != route_choices.end() ? found : nullptr;
}

} // namespace p2p::detail
