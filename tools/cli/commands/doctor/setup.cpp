// SPDX-License-Identifier: MIT
// Checks the modules, permissions and runtimes that must be in place before any route can pin.
#include "report.hpp"

#include <p2p/internal/gpu_drivers.hpp>

namespace doctor {
namespace {

void report_missing(Pair& pair, const char* topic, Level level, const std::string& file) {
    pair.add(topic, level, file + " exists on the host, but is missing or blocked here.",
             "If this is a container, start it with that device. On the host, `gpup2p cdi` lists "
             "all that a card needs.");
}

void report_module(const System& system, Pair& pair) {
    const Module core = system.module("gpup2p");
    if (core.loaded)
        return pair.add("module", Level::fine, "gpup2p is loaded on Linux " + system.release + ".");
    const auto absent = [&](const std::string& why, const std::string& cure) {
        pair.add("module", Level::fatal, "The gpup2p module is not loaded" + why, cure);
    };
    const std::string unbuilt = ", nor built for Linux " + system.release;
    if (core.installed && system.needs_signature)
        absent(", and Secure Boot or lockdown lets this kernel load only signed modules.",
               "Run `sudo modprobe gpup2p`. If its key is rejected, enrol DKMS's key with `sudo "
               "mokutil --import /var/lib/dkms/mok.pub`, and reboot.");
    else if (core.installed)
        absent(".", "Run `sudo modprobe gpup2p`.");
    else if (!system.headers)
        absent(unbuilt + ", whose headers are missing.",
               "Install linux-headers-" + system.release + " (or kernel-devel), then gpup2p-dkms.");
    else if (!system.dkms)
        absent(unbuilt + ", and DKMS is not installed.", "Install dkms, then gpup2p-dkms.");
    else if (!system.in_dkms)
        absent(unbuilt + ", and DKMS does not have its source.",
               "Install gpup2p-dkms, or run `sudo make install`.");
    else
        absent(unbuilt + ", though DKMS has its source.",
               "Run `sudo dkms autoinstall`, and read make.log under /var/lib/dkms/gpup2p if that "
               "fails.");
}

/// Returns whether the card is bound to vfio-pci or one of its variants.
bool report_vfio(const Function& peer, Pair& pair) {
    if (!contains(peer.driver, "vfio"))
        return false;
    pair.add("peer", Level::fatal,
             "The card is bound to " + peer.driver + ", which keeps its own address space.",
             "Unbind it, then run `sudo gpup2p enable " + name_of(peer) + "`.");
    return true;
}

void report_peer(const Function& peer, Pair& pair) {
    const std::string enable = "`sudo gpup2p enable " + name_of(peer) + "`";
    const std::string driver = peer.driver.empty() ? "no driver" : "the driver " + peer.driver;
    if (report_vfio(peer, pair))
        return;
    if (peer.peer_node.empty())
        pair.add("peer", Level::fatal, "The card has " + driver + ", and is not enabled as a peer.",
                 "Run " + enable + ".");
    else if (peer.driver == "gpup2p" && !peer.bus_master && !peer.silent && !peer.lost_bars)
        pair.add("peer", Level::fatal,
                 "The card's bus mastering was disabled, because a program left its DMA running.",
                 "Halt its DMA engine, then run `sudo gpup2p restart " + name_of(peer) +
                     "`. `gpup2p list` names the program.");
    else
        pair.add("peer", Level::fine, "The card has " + driver + ", and is enabled as a peer.");
}

void report_opencl(const System& system, Pair& pair) {
    if (system.kfd_missing && pair.gpu && pair.gpu->is_amd())
        report_missing(pair, "rocm", Level::advice, "/dev/kfd");
    else if (!system.rocm.empty() && !system.kfd_usable && pair.gpu && pair.gpu->is_amd())
        pair.add("rocm", Level::advice, "ROCm " + system.rocm + " cannot open /dev/kfd.",
                 "Load amdgpu, and join the group that owns /dev/kfd.");
    else if (!system.rocm.empty() && !system.kfd_exports &&
             !system.module(p2p::detail::rocm_driver.module).out_of_tree)
        pair.add("rocm", Level::advice,
                 "On this kernel ROCm " + system.rocm +
                     " cannot export its buffers, so pins of hipMalloc() memory and the OpenCL "
                     "layer's buffers on ROCm will fail.",
                 "Use Linux 6.2 or later. Or, with HIP, let gpup2p allocate, and use "
                 "p2p::rocm::device_pointer().");
    else if (!system.rocm.empty())
        pair.add("rocm", Level::fine, "ROCm " + system.rocm + " is installed.");
    else
        pair.add("rocm", Level::advice, "ROCm was not found.",
                 "Install it to run OpenCL or HIP kernels on an AMD GPU.");
    if (system.loader.empty())
        pair.add("opencl", Level::advice, "There is no OpenCL loader.",
                 "For OpenCL programs, install ocl-icd 2.3 or later.");
    else if (system.loader_layers)
        pair.add("opencl", Level::fine, "The OpenCL loader takes layers: " + system.loader);
    else
        pair.add("opencl", Level::advice,
                 "The OpenCL loader does not support layers: " + system.loader,
                 "Start programs with `gpup2p run`, which then preloads the layer.");
}

} // namespace

void examine_drivers(Pair& pair) {
    if (pair.peer)
        report_vfio(*pair.peer, pair);
    pair.add("setup", Level::advice, "A dump shows no kernel, modules or IOMMU mode.",
             "Run `sudo gpup2p doctor` on that machine to check those too.");
}

void examine_setup(const System& system, Pair& pair) {
    report_module(system, pair);
    if (pair.peer)
        report_peer(*pair.peer, pair);
    for (const Function* end : {pair.peer, pair.gpu}) {
        if (end && !end->missing_node.empty())
            report_missing(pair, "permission", Level::fatal, end->missing_node);
        if (end && !end->forbidden_node.empty())
            pair.add("permission", Level::fatal, "You may not open " + end->forbidden_node + ".",
                     "Join the group that owns it, and log in again.");
    }
    if (system.encrypts_memory && pair.peer && pair.peer->translated())
        pair.add("iommu", Level::advice,
                 "Memory encryption is on. Some kernels then have AMD's IOMMU mark a BAR's pages "
                 "as encrypted, which corrupts the card's writes.",
                 "Boot with iommu=pt, or with mem_encrypt=off.");
    report_opencl(system, pair);
}

} // namespace doctor
