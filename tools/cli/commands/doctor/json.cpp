// SPDX-License-Identifier: MIT
// Formats a report as JSON. docs/platform.md describes every key. Unknown values are null.
#include "support/json.hpp"
#include "report.hpp"

#include <cmath>

namespace doctor {
namespace {

using cli::Json;

template <typename T>
Json unless_empty(const T& value) {
    return value == T{} ? Json() : Json(value);
}

Json link_json(const LinkRate& rate) {
    return rate.known() ? Json{{"gt_per_s", rate.gigatransfers()}, {"width", rate.width}} : Json();
}

Json id_json(const Function* function) {
    return function && function->device_known ? Json(id_of(*function)) : Json();
}

Json chain_json(const Chain& chain) {
    Json list = Json::array();
    for (const Function* each : chain) {
        const Express express = each->express.value_or(Express{});
        list.push_back(
            {{"address", name_of(*each)},
             {"id", id_json(each)},
             {"name", unless_empty(each->name)},
             {"driver", unless_empty(each->driver)},
             {"link", link_json(express.link)},
             {"best_link", link_json(express.best_link)},
             {"acs_redirect", each->complete ? Json(each->acs_redirects != 0) : Json()}});
    }
    return list;
}

Json path_json(const Path& path) {
    return {{"meets_at", !path.known ? Json() : Json(path.shared ? "switch" : "host bridge")},
            {"shared_bridge", path.shared ? Json(name_of(*path.shared)) : Json()},
            {"host_bridge", id_json(path.host_bridge)},
            {"host_bridge_trusted", path.host_trusted},
            {"accepted_by_linux", path.accepted},
            {"from_peer", chain_json(path.peer)},
            {"from_gpu", chain_json(path.gpu)}};
}

Json bar_json(const Function* gpu) {
    const Bar* bar = gpu ? gpu->aperture() : nullptr;
    if (!bar)
        return {};
    return {{"index", bar->index},
            {"address", to_string(p2p::BusAddress{bar->address})},
            {"size", unless_empty(bar->size)},
            {"largest", unless_empty(bar->largest)},
            {"vram", unless_empty(gpu->vram)}};
}

Json pair_json(const Pair& pair) {
    constexpr std::array levels{"ok", "advice", "slow", "unknown", "problem"};
    Json findings = Json::array();
    for (const Finding& finding : pair.findings)
        findings.push_back({{"topic", finding.topic},
                            {"level", levels.at(static_cast<std::size_t>(finding.level))},
                            {"text", finding.text},
                            {"cure", unless_empty(finding.cure)}});
    Json routes = Json::array();
    for (const RoutePrediction& route : pair.routes)
        routes.push_back({{"route", to_string(route.route)},
                          {"tried", route.tried},
                          {"pins", route.pins},
                          {"text", route.why},
                          {"cure", unless_empty(route.cure)}});
    return {
        {"verdict", verdict_name(pair.verdict())},
        {"hardware_verdict", verdict_name(pair.hardware)},
        {"peer", pair.peer ? Json(name_of(*pair.peer)) : Json()},
        {"gpu", pair.gpu ? Json(name_of(*pair.gpu)) : Json()},
        {"ceiling_gb_per_s", pair.ceiling ? Json(std::round(*pair.ceiling * 100) / 100) : Json()},
        {"payload", pair.payload},
        {"numa_distance", pair.numa_distance},
        {"iommu", pair.peer ? unless_empty(pair.peer->iommu) : Json()},
        {"bar", bar_json(pair.gpu)},
        {"path", path_json(pair.path)},
        {"routes", routes},
        {"findings", findings}};
}

} // namespace

std::string to_json(const Report& report) {
    Json pairs = Json::array();
    for (const Pair& pair : report.pairs)
        pairs.push_back(pair_json(pair));
    const Json whole{{"verdict", verdict_name(report.pairs.front().verdict())},
                     {"source", report.saved             ? "report"
                                : report.machine->system ? "live"
                                                         : "dump"},
                     {"functions", report.machine->functions.size()},
                     {"pairs", pairs}};
    return cli::json_text(whole);
}

} // namespace doctor
