// SPDX-License-Identifier: MIT
// Reads this machine's PCI functions from sysfs.
#include "machine.hpp"

#include <p2p/gpu.hpp>
#include <p2p/internal/device_files.hpp>

#include <fcntl.h>
#include <pci/header.h>
#include <unistd.h>

namespace inventory {
namespace {

namespace pci = p2p::detail::pci;

std::vector<Region> read_regions(const p2p::PciAddress& address) {
    // These are Linux's IORESOURCE_* flags.
    constexpr std::uint64_t enhanced = 0x20;
    constexpr std::uint64_t prefetchable = 0x2000;
    constexpr std::uint64_t wide = 0x10'0000;
    constexpr std::uint64_t unassigned = 0x2000'0000;
    std::vector<Region> regions;
    for (const pci::Resource& each : pci::bars(address))
        if (each.size != 0)
            regions.push_back({.bar = {.index = each.bar,
                                       .address = (each.flags & unassigned) != 0 ? 0 : each.start,
                                       .size = each.size,
                                       .prefetchable = (each.flags & prefetchable) != 0},
                               .wide = (each.flags & wide) != 0,
                               .enhanced = (each.flags & enhanced) != 0});
    return regions;
}

LinkRate read_rate(const fs::path& folder, const std::string& which) {
    const double speed = std::strtod(contents(folder / (which + "_link_speed")).c_str(), nullptr);
    LinkRate rate{7, static_cast<unsigned>(number_in(folder / (which + "_link_width")))};
    while (rate.generation != 0 && rate.gigatransfers() > speed)
        --rate.generation;
    return rate;
}

/// Linux shows every user a PCIe function's link. Its type follows from its depth, because a root
/// port is followed by upstream and downstream ports in turn.
void read_link(const fs::path& folder, Function& function) {
    if (!present(folder / "current_link_speed"))
        return;
    unsigned depth = 0;
    std::error_code ignored;
    for (fs::path above = fs::canonical(folder, ignored).parent_path();
         p2p::PciAddress::parse(above.filename().string()); above = above.parent_path())
        ++depth;
    Express& express = function.express.emplace();
    if (!function.secondary_bus)
        express.type = depth == 0 ? PCI_EXP_TYPE_ROOT_INT_EP : PCI_EXP_TYPE_ENDPOINT;
    else if (depth == 0)
        express.type = PCI_EXP_TYPE_ROOT_PORT;
    else
        express.type = depth % 2 == 1 ? PCI_EXP_TYPE_UPSTREAM : PCI_EXP_TYPE_DOWNSTREAM;
    express.link = read_rate(folder, "current");
    express.best_link = read_rate(folder, "max");
}

void read_sysfs(Function& function) {
    const fs::path folder = pci::sysfs_path(function.address);
    function.driver = pci::driver(function.address);
    function.iommu = pci::iommu_type(function.address);
    if (function.iommu.empty())
        function.iommu = "off";
    function.dma_bits = static_cast<unsigned>(number_in(folder / "dma_mask_bits"));
    function.vram = number_in(folder / "mem_info_vram_total");
    for (const auto& [file, total] : {std::pair{"aer_dev_correctable", "TOTAL_ERR_COR "},
                                      {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL "},
                                      {"aer_dev_fatal", "TOTAL_ERR_FATAL "}})
        function.logged_errors +=
            leading_number<std::uint64_t>(after(contents(folder / file), total)).value_or(0);

    if (p2p::detail::is_enabled(function.address))
        function.peer_node = p2p::detail::device_file_of(function.address);
    const char* kind = p2p::detail::gpu_driver(function.driver).node_prefix();
    function.gpu_node = pci::drm_node(function.address, kind);
    for (const std::string& node : {function.peer_node, function.gpu_node})
        if (!node.empty() && ::faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) != 0)
            (errno == EACCES ? function.forbidden_node : function.missing_node) = node;
}

Function read_function(const p2p::PciAddress& address) {
    const fs::path folder = pci::sysfs_path(address);
    const std::vector<std::uint8_t> config = read_config(address);
    Function function{.address = address};
    try {
        if (!config.empty())
            function = decode(address, config);
    } catch (const UsageError&) { // one faulty device must not hide the others
        function = decode(address, std::span(config).first(64));
    }
    // If Linux cannot access the extended configuration space, it cannot have enabled ACS there.
    std::error_code ignored;
    if (config.size() == 256 && fs::file_size(folder / "config", ignored) == 256)
        function.complete = !function.silent;
    if (!function.complete && !function.express && function.command_known)
        read_link(folder, function);
    // The registers of a virtual function, or of one that does not answer, hold no IDs.
    function.vendor = pci::read_id(address, "vendor");
    function.device = pci::read_id(address, "device");
    function.device_class = std::uint16_t(number_in(folder / "class") >> 8U);
    function.numa_node = pci::numa_node(address);
    take_regions(read_regions(address), function);
    read_sysfs(function);
    return function;
}

} // namespace

std::vector<std::uint8_t> read_config(const p2p::PciAddress& address) {
    const std::string bytes = contents(pci::sysfs_path(address) + "/config");
    // Without root, Linux shows only the first 64 bytes.
    for (const long size : {4096, 256, 64})
        if (std::ssize(bytes) >= size)
            return {bytes.begin(), bytes.begin() + size};
    return {};
}

Machine read_bus() {
    pci::require_sysfs();
    Machine machine;
    for (const p2p::PciAddress& address : pci::devices())
        machine.functions.push_back(read_function(address));
    std::ranges::sort(machine.functions, {}, &Function::address);
    recognise(machine);
    return machine;
}

Machine read_live() {
    Machine machine = read_bus();
    machine.system = read_system();
    for (Function& function : machine.functions)
        if (!function.gpu_node.empty() && p2p::Gpu{function.address}.integrated())
            function.is_apu = true;
    return machine;
}

} // namespace inventory
