// SPDX-License-Identifier: MIT
// The names of the public enumerations, as they appear in messages and JSON.
#include <p2p/internal/routes.hpp>
#include <p2p/peer.hpp>

#include <initializer_list>

namespace p2p {

namespace {

template <typename Enum>
std::string_view name_of(Enum value, std::initializer_list<std::string_view> names) {
    return std::size_t(value) < names.size() ? names.begin()[std::size_t(value)] : "unknown";
}

} // namespace

std::string_view to_string(Route route) {
    const detail::RouteTraits* traits = detail::find_route(route);
    return traits != nullptr ? traits->name : "unknown";
}

std::string_view to_string(Placement placement) {
    return name_of(placement, {"vram", "host", "window"});
}

std::string_view to_string(Caching caching) {
    return name_of(caching, {"cached", "write-combined", "uncached"});
}

std::string_view to_string(PeerKind kind) {
    return name_of(kind, {"stub", "vendor", "foreign", "software"});
}

} // namespace p2p
