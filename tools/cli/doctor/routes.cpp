// SPDX-License-Identifier: MIT
// What each pin route would do, by rules that follow kmod/routes/; and then by trying it.
#include "report.hpp"

#include <algorithm>

namespace doctor {
namespace {

using p2p::Route;
using Version = std::pair<unsigned, unsigned>;

RoutePrediction needs_module(const System& system, Route route, const std::string& name,
                             const std::string& install) {
    return {route, false, name + " is not loaded.",
            system.module(name).installed ? "Run `sudo modprobe " + name + "`." : install};
}

RoutePrediction amd_rdma(const System& system, const Function& gpu) {
    constexpr Route route = Route::amd_rdma;
    if (gpu.driver != "amdgpu" || !system.module("amdgpu").out_of_tree)
        return {route, false, "the GPU's driver is not amdgpu-dkms."};
    if (!system.module("gpup2p_amd_rdma").loaded)
        return needs_module(system, route, "gpup2p_amd_rdma",
                            "Reinstall gpup2p-dkms so that it is built, then modprobe it.");
    if (system.rocm.empty())
        return {route, false, "it pins only ROCm's buffers.", "Install ROCm's HSA runtime."};
    if (!system.kfd_usable)
        return {route, false, "it pins only ROCm's buffers, and /dev/kfd cannot be opened.",
                "Join the group that owns /dev/kfd, and log in again."};
    return {route, true, "amdgpu-dkms pins ROCm's buffers. It does not verify the path."};
}

RoutePrediction ttm(const System& system, const Function& gpu) {
    constexpr Route route = Route::ttm;
    const std::string& driver = gpu.driver;
    if (driver != "amdgpu" && driver != "qxl")
        return {route, false, "the GPU's driver is not amdgpu or qxl."};
    if (system.module(driver).out_of_tree)
        return {route, false, driver + " is out of tree, so its TTM may not be the kernel's."};
    if (!system.module("gpup2p_ttm").loaded)
        return needs_module(system, route, "gpup2p_ttm", "Install gpup2p-dkms, then modprobe it.");

    return {route, true, "the in-tree " + driver + " can be pinned. It does not verify the path."};
}

/// Whether the GPU's driver keeps a pinned dma-buf in VRAM.
RoutePrediction exporter(const System& system, const Function& gpu) {
    constexpr Route route = Route::dmabuf;
    const std::string try_it = "Try `gpup2p pin --size 1M --route dmabuf`.";
    if (gpu.driver == "qxl" || gpu.driver == "bochs-drm")
        return {route, false, gpu.driver + " exports no VRAM to a peer."};
    if (gpu.driver == "vfio-pci" && system.version >= Version{6, 19})
        return {route, true, "vfio-pci exports its BARs, and Linux accepts the path."};
    if (gpu.driver != "amdgpu")
        return {route, std::nullopt, "it is not known whether this driver exports VRAM.", try_it};
    // Enterprise kernels carry a newer amdgpu than their version says.
    if (system.module("amdgpu").out_of_tree || system.release.find(".el") != std::string::npos)
        return {route, std::nullopt, "only recent versions of this amdgpu keep VRAM.", try_it};
    if (system.version < Version{6, 15})
        return {route, false, "before Linux 6.15, amdgpu moves a pinned buffer to system RAM.",
                "Use Linux 7.1 or later for this route."};
    if (system.version < Version{7, 1} && system.move_notify != true)
        return {route, system.move_notify, "amdgpu keeps VRAM only with CONFIG_DMABUF_MOVE_NOTIFY.",
                "Use a kernel with that option, or Linux 7.1 or later."};
    return {route, true, "amdgpu keeps VRAM, and Linux accepts the path."};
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
        return {route, false, "Linux refuses the path through this host bridge.",
                "Put card and GPU under one switch, with ACS redirect off."};
    if (!system.p2pdma || !pair.path.accepted)
        return {route, std::nullopt, "it is not known whether this kernel accepts the path.",
                "Run doctor as root, or try `gpup2p pin --size 1M --route dmabuf`."};
    return answer;
}

/// libp2p's words, as a sentence.
std::string sentence(std::string_view words) {
    std::string text = std::string(words) + ".";
    text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
    return text;
}

void try_routes(Pair& pair, const Trial& trial) {
    for (RoutePrediction& each : pair.routes) {
        if (each.pins == false)
            continue;
        try {
            trial(*pair.peer, *pair.gpu, each.route);
            each = {each.route, true, each.pins ? each.why : "a trial pin succeeded.", "", true};
        } catch (const p2p::Error& error) {
            each = {each.route, false, std::string(error.cause()) + ".", sentence(error.cure()),
                    true};
        }
    }
    try {
        const Route taken = trial(*pair.peer, *pair.gpu, Route::automatic);
        pair.add("route", Level::fine,
                 "Pins take the " + std::string(to_string(taken)) + " route, as a trial showed.");
    } catch (const p2p::Error& error) {
        pair.add("route", Level::fatal, "A trial pin failed: " + std::string(error.cause()) + ".",
                 sentence(error.cure()));
    }
}

} // namespace

void examine_routes(const System& system, Pair& pair, const Trial& trial) {
    if (!pair.gpu)
        return;
    if (pair.gpu->driver.empty())
        pair.add("route", Level::fatal, "The GPU has no driver.", "Load its driver.");
    const bool blocked =
        std::any_of(pair.findings.begin(), pair.findings.end(),
                    [](const Finding& each) { return each.level == Level::fatal; });
    pair.routes = {amd_rdma(system, *pair.gpu), ttm(system, *pair.gpu), dmabuf(system, pair)};

    // The kernel tries amd_rdma last.
    std::vector<RoutePrediction> in_order = pair.routes;
    std::rotate(in_order.begin(), in_order.begin() + 1, in_order.end());
    const auto first = [&](std::optional<bool> pins) {
        return std::find_if(in_order.begin(), in_order.end(),
                            [&](const RoutePrediction& each) { return each.pins == pins; });
    };
    const auto sure = first(true);
    const auto maybe = first(std::nullopt);
    if (blocked) {
        for (RoutePrediction& each : pair.routes)
            if (each.pins != false)
                each = {each.route, false, "not until the problems above are cured: " + each.why};
    } else if (trial && pair.peer && !pair.gpu->gpu_node.empty() &&
               (sure != in_order.end() || maybe != in_order.end())) {
        try_routes(pair, trial);
    } else if (sure != in_order.end()) {
        pair.add("route", Level::fine,
                 "Pins take the " + std::string(to_string(sure->route)) + " route.");
    } else if (maybe != in_order.end()) {
        pair.add("route", Level::unknown, "No pin route is sure to serve this GPU.", maybe->cure);
    } else {
        pair.add("route", Level::fatal, "No pin route serves this GPU on this kernel.",
                 "Apply the cure of one of the routes, or use a GPU with amdgpu.");
    }
}

} // namespace doctor
