// SPDX-License-Identifier: MIT
#include "saved.hpp"

#include <p2p/error.hpp>

#include <nlohmann/json.hpp>

namespace doctor {
namespace {

using Json = nlohmann::json;

template <typename T, typename Kind>
concept Is = std::same_as<std::remove_const_t<T>, Kind>;

// Each of these calls `visit` with the name of every member that is saved, and the member itself.
// The names are the file's format, and must not change.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMBER(name) visit(#name, value.name);
#define SAVED(Kind, ...)                                                                           \
    void members(Is<Kind> auto& value, auto visit) {                                               \
        NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(MEMBER, __VA_ARGS__))                             \
    }
// NOLINTEND(bugprone-macro-parentheses)
SAVED(p2p::PciAddress, domain, bus, device, function)
SAVED(LinkRate, generation, width)
SAVED(Express, type, link, best_link, payload, best_payload)
SAVED(Bar, index, address, size, largest, prefetchable)
SAVED(VirtualFunctions, count, offset, stride, device)
SAVED(Function, address, name, vendor, device, device_class, emulated, is_virtual, silent,
      secondary_bus, command_known, decodes_memory, bus_master, bars, lost_bars, complete, express,
      acs_redirects, uncorrected_errors, corrected_errors, virtual_functions, is_apu, driver,
      numa_node, iommu, dma_bits, vram, logged_errors, peer_node, gpu_node, forbidden_node,
      missing_node)
SAVED(Module, loaded, installed, out_of_tree)
SAVED(System, release, version, p2pdma, move_notify, encrypts_memory, cpu_forwards, modules,
      headers, dkms, in_dkms, needs_signature, numa_distance, rocm, kfd_missing, kfd_usable,
      kfd_exports, loader, loader_layers)
SAVED(Machine, functions, system)
SAVED(SavedTrial, peer, gpu, route, taken, reason, cause, cure)
SAVED(Saved, machine, peer, gpu, trials)

template <typename T>
concept Record = requires(T value) {
    members(value, [](const char*, auto&) {});
};
template <typename T>
concept Optional = Is<T, std::optional<typename T::value_type>>;
template <typename T>
concept List = Is<T, std::vector<typename T::value_type>>;

template <typename T>
Json save(const T& value) {
    Json json;
    if constexpr (Record<T>) {
        members(value, [&](const char* name, const auto& member) { json[name] = save(member); });
    } else if constexpr (Optional<T>) {
        json = value ? save(*value) : Json();
    } else if constexpr (List<T>) {
        json = Json::array();
        for (const auto& each : value)
            json.push_back(save(each));
    } else if constexpr (Is<T, decltype(System::modules)>) {
        json = Json::object();
        for (const auto& [name, each] : value)
            json[name] = save(each);
    } else {
        json = value;
    }
    return json;
}

/// A member that the file lacks keeps its default, so that other releases' reports can be read.
template <typename T>
void load(const Json& json, T& value) {
    if constexpr (Record<T>) {
        members(value, [&](const char* name, auto& member) {
            if (json.contains(name))
                load(json.at(name), member);
        });
    } else if constexpr (Optional<T>) {
        if (!json.is_null())
            load(json, value.emplace());
    } else if constexpr (List<T>) {
        if (json.size() > max_functions)
            throw BadInput("a list is too long");
        for (const Json& each : json)
            load(each, value.emplace_back());
    } else if constexpr (Is<T, decltype(System::modules)>) {
        for (const auto& each : json.items())
            load(each.value(), value[each.key()]);
    } else if constexpr (Is<T, std::string>) {
        value = json.get<std::string>().substr(0, 1000);
        std::ranges::replace_if(
            value, [](char each) { return each < ' ' || each > '~'; }, '?');
    } else {
        json.get_to(value);
    }
}

/// Checks what the analysis takes for granted.
void check(const Machine& machine) {
    const auto out_of_order =
        std::ranges::adjacent_find(machine.functions, std::greater_equal(), &Function::address);
    if (!machine.system || out_of_order != machine.functions.end())
        throw BadInput("it describes no machine");
    for (const Function& function : machine.functions) {
        const Express express = function.express.value_or(Express{});
        if (std::max(express.link.generation, express.best_link.generation) > 7 ||
            function.address.device > 31 || function.address.function > 7)
            throw BadInput("it has an impossible link or address");
    }
}

} // namespace

void Saved::record(const Trial& trial) {
    const auto recording = [&](const Function& card, const Function& target, p2p::Route route) {
        SavedTrial& outcome =
            trials.emplace_back(SavedTrial{name_of(card), name_of(target), route});
        try {
            return outcome.taken = trial(card, target, route).value();
        } catch (const p2p::Error& error) {
            outcome.reason = error.reason();
            outcome.cause = error.cause();
            outcome.cure = error.cure();
            throw;
        }
    };
    doctor::analyse(machine, peer, gpu, recording);
}

Report Saved::analyse(const std::string& other_peer, const std::string& other_gpu) const {
    const auto replay = [&](const Function& card, const Function& target,
                            p2p::Route route) -> std::optional<p2p::Route> {
        const auto outcome = std::ranges::find_if(trials, [&](const SavedTrial& each) {
            return each.route == route && each.peer == name_of(card) && each.gpu == name_of(target);
        });
        if (outcome == trials.end())
            return std::nullopt;
        if (outcome->reason != p2p::Reason::none)
            throw p2p::Error(outcome->reason, outcome->cause, outcome->cure);
        return outcome->taken;
    };
    return doctor::analyse(machine, other_peer.empty() ? peer : other_peer,
                           other_gpu.empty() ? gpu : other_gpu, replay);
}

std::string to_json(const Saved& saved) {
    return save(saved).dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Saved read_saved(std::string_view text) {
    Saved saved;
    try {
        const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
            return depth < 16 ? true : throw BadInput("it is nested too deeply");
        };
        load(Json::parse(text, limit_depth), saved);
        check(saved.machine);
    } catch (const std::exception& error) {
        throw BadInput("the report's " + saved_name + " is damaged (" + error.what() +
                       "): ask for the file again");
    }
    recognise(saved.machine);
    return saved;
}

} // namespace doctor
