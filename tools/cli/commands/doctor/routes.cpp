// SPDX-License-Identifier: MIT
// Predicts whether each route would work, by rules that mirror kmod/routes/. Where
// possible, it then confirms the prediction with a real pin.
#include "report.hpp"

#include <p2p/internal/gpu_drivers.hpp>
#include <p2p/internal/routes.hpp>

#include <algorithm>

namespace doctor {
namespace {

using namespace p2p::detail;
using p2p::Route;
using Version = std::pair<unsigned, unsigned>;

bool has_module(const System& system, Route route) {
    return system.module(find_route(route)->module).loaded;
}

RoutePrediction needs_module(const System& system, Route route, const std::string& install) {
    const std::string name(find_route(route)->module);
    return {route, false, name + " is not loaded.",
            system.module(name).installed ? "Run `sudo modprobe " + name + "`." : install};
}

RoutePrediction amd_rdma(const System& system, const Function& gpu) {
    constexpr Route route = Route::amd_rdma;
    const GpuDriver driver = gpu_driver(gpu.driver);
    if (!driver.supports_rocm || !system.module(driver.module).out_of_tree)
        return {route, false, "the GPU's driver is not amdgpu-dkms."};
    if (!has_module(system, route))
        return needs_module(system, route,
                            "Reinstall gpup2p-dkms so that it is built, then modprobe it.");
    if (system.rocm.empty())
        return {route, false, "it pins only ROCm's buffers.", "Install ROCm's HSA runtime."};
    if (!system.kfd_usable)
        return {route, false, "it pins only ROCm's buffers, and /dev/kfd cannot be opened.",
                "Join the group that owns /dev/kfd, and log in again."};
    return {route, true, "amdgpu-dkms pins ROCm's buffers. It does not verify the path."};
}

/// Enterprise kernels have the fences of Linux 5.19 by backport, and a built gpup2p_ttm shows that.
std::optional<RoutePrediction> too_old(const System& system, Route route) {
    const Module ttm = system.module(find_route(Route::ttm)->module);
    if (system.version >= Version{5, 19} || ttm.loaded || ttm.installed ||
        contains(system.release, ".el"))
        return std::nullopt;
    return {{route, false, "this route needs Linux 5.19 or later.",
             "Upgrade Linux, or install amdgpu-dkms for the amd_rdma route."}};
}

std::string drivers_for_ttm() {
    std::vector drivers(gpu_drivers.begin(), gpu_drivers.end());
    std::erase_if(drivers, std::not_fn(&GpuDriver::supports_ttm));
    return alternatives(drivers, &GpuDriver::name);
}

RoutePrediction ttm(const System& system, const Function& gpu) {
    constexpr Route route = Route::ttm;
    const GpuDriver driver = gpu_driver(gpu.driver);
    if (!driver.supports_ttm)
        return {route, false, "the GPU's driver is not " + drivers_for_ttm() + "."};
    if (system.module(driver.module).out_of_tree)
        return {route, false, gpu.driver + " is out of tree, so its TTM may not be the kernel's."};
    if (!has_module(system, route))
        return needs_module(system, route, "Install gpup2p-dkms, then modprobe it.");

    return {route, true,
            "the in-tree " + gpu.driver + " can be pinned. It does not verify the path."};
}

/// Whether the GPU's driver keeps a pinned dma-buf in VRAM.
RoutePrediction exporter(const System& system, const Function& gpu) {
    constexpr Route route = Route::dmabuf;
    const std::string try_it = "Try `gpup2p pin --size 1M --route dmabuf`.";
    const GpuDriver driver = gpu_driver(gpu.driver);
    if (driver.dmabuf == DmabufExport::no_vram)
        return {route, false, gpu.driver + " cannot export VRAM to another device."};
    if (driver.dmabuf == DmabufExport::bars && system.version >= Version{6, 19})
        return {route, true, gpu.driver + " exports its BARs, and Linux accepts the path."};
    if (driver.dmabuf != DmabufExport::vram_if_recent)
        return {route, std::nullopt, "it is not known whether this driver exports VRAM.", try_it};
    // Enterprise kernels carry a newer amdgpu than their version says.
    if (system.module(driver.module).out_of_tree || contains(system.release, ".el"))
        return {route, std::nullopt, "only recent versions of this " + gpu.driver + " keep VRAM.",
                try_it};
    if (system.version < Version{6, 15})
        return {route, false,
                "before Linux 6.15, " + gpu.driver + " moves a pinned buffer to system RAM.",
                "Use Linux 7.1 or later for this route."};
    if (system.version < Version{7, 1} && system.move_notify != true)
        return {route, system.move_notify,
                gpu.driver + " keeps VRAM only with CONFIG_DMABUF_MOVE_NOTIFY.",
                "Use a kernel with that option, or Linux 7.1 or later."};
    return {route, true, gpu.driver + " keeps VRAM, and Linux accepts the path."};
}

RoutePrediction dmabuf(const System& system, const Pair& pair) {
    constexpr Route route = Route::dmabuf;
    if (system.p2pdma == false)
        return {route, false, "this kernel was built without CONFIG_PCI_P2PDMA.",
                "Use a kernel with that option for this route."};
    RoutePrediction answer = exporter(system, *pair.gpu);
    if (answer.pins == false)
        return answer;
    if (pair.path.accepted == false)
        return {route, false, "Linux does not allow peer-to-peer DMA through this host bridge.",
                "Put card and GPU under one switch, with ACS redirect off."};
    if (!system.p2pdma || !pair.path.accepted)
        return {route, std::nullopt, "it is not known whether this kernel accepts the path.",
                "Run doctor as root, or try `gpup2p pin --size 1M --route dmabuf`."};
    return answer;
}

RoutePrediction predict(Route route, const System& system, const Pair& pair) {
    // There is no default case, so that the compiler reports a route that has no rules here.
    switch (route) {
    case Route::amd_rdma:
        return amd_rdma(system, *pair.gpu);
    case Route::ttm:
        return too_old(system, route).value_or(ttm(system, *pair.gpu));
    case Route::dmabuf:
        return too_old(system, route).value_or(dmabuf(system, pair));
    case Route::automatic:
        break;
    }
    return {route};
}

/// Turns part of a libp2p error message into a sentence.
std::string sentence(std::string_view words) {
    std::string text = std::string(words) + ".";
    text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
    return text;
}

/// Returns whether the trial could be made.
bool try_routes(Pair& pair, const Trial& trial) {
    for (RoutePrediction& each : pair.routes) {
        if (each.pins == false)
            continue;
        try {
            if (!trial(*pair.peer, *pair.gpu, each.route))
                return false;
            each = {each.route, true, each.pins ? each.why : "a trial pin succeeded.", "", true};
        } catch (const p2p::Error& error) {
            each = {each.route, false, std::string(error.cause()) + ".", sentence(error.cure()),
                    true};
        }
    }
    try {
        const std::optional<Route> taken = trial(*pair.peer, *pair.gpu, Route::automatic);
        if (!taken)
            return false;
        pair.add("route", Level::fine,
                 "Pins take the " + std::string(to_string(*taken)) + " route, as a trial showed.");
    } catch (const p2p::Error& error) {
        pair.add("route", Level::fatal, "A trial pin failed: " + std::string(error.cause()) + ".",
                 sentence(error.cure()));
    }
    return true;
}

} // namespace

void examine_routes(const System& system, Pair& pair, const Trial& trial) {
    if (!pair.gpu)
        return;
    if (pair.gpu->driver.empty())
        pair.add("route", Level::fatal, "The GPU has no driver.", "Load its driver.");
    const bool blocked = std::ranges::count(pair.findings, Level::fatal, &Finding::level) != 0;
    for (const RouteTraits& each : routes_by_priority)
        pair.routes.push_back(predict(each.route, system, pair));

    if (blocked) {
        for (RoutePrediction& each : pair.routes)
            if (each.pins != false)
                each = {each.route, false, "not until the problems above are fixed: " + each.why};
        return;
    }
    const auto none = pair.routes.end();
    const auto sure = std::ranges::find(pair.routes, std::optional(true), &RoutePrediction::pins);
    const auto maybe =
        std::ranges::find(pair.routes, std::optional<bool>(), &RoutePrediction::pins);
    if (trial && pair.peer && !pair.gpu->gpu_node.empty() && (sure != none || maybe != none) &&
        try_routes(pair, trial))
        return;
    if (sure != none) {
        pair.add("route", Level::fine,
                 "Pins take the " + std::string(to_string(sure->route)) + " route.");
    } else if (maybe != none) {
        pair.add("route", Level::unknown, "No route is known to support this GPU.", maybe->cure);
    } else {
        pair.add("route", Level::fatal, "No route supports this GPU on this kernel.",
                 "Apply the fix that is listed for one of the routes, or use a GPU with amdgpu.");
    }
}

} // namespace doctor
