// SPDX-License-Identifier: MIT
// Reads this machine's PCI functions from libpci and sysfs.
#include "device_files.hpp"
#include "files.hpp"
#include "gpu_drivers.hpp"
#include "machine.hpp"

#include <p2p/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

extern "C" {
#include <pci/pci.h>
}

namespace doctor {
namespace {

const fs::path devices_folder = "/sys/bus/pci/devices";

using Library = std::unique_ptr<pci_access, decltype(&pci_cleanup)>;

void ignore_warning(char* /*format*/, ...) {}

Library open_library() {
    Library library(pci_alloc(), pci_cleanup);
    library->warning = ignore_warning;
    return library;
}

std::vector<std::uint8_t> read_config(pci_dev* device) {
    std::vector<std::uint8_t> config(4096);
    // Without root, Linux shows only the first 64 bytes.
    for (const int size : {4096, 256, 64})
        if (pci_read_block(device, 0, config.data(), size) != 0) {
            config.resize(size);
            return config;
        }
    return std::vector<std::uint8_t>(64, 0xFF);
}

/// Takes the BARs from Linux, which knows their sizes and their addresses as the CPU sees them.
void take_bars(const pci_dev& device, Function& function) {
    std::vector<Bar> bars;
    for (unsigned index = 0; index < 6; ++index) {
        const pciaddr_t base = device.base_addr[index];
        if (device.size[index] == 0 || (base & PCI_BASE_ADDRESS_SPACE_IO) != 0)
            continue;
        Bar bar{index, base & PCI_ADDR_MEM_MASK, device.size[index]};
        for (const Bar& decoded : function.bars)
            bar.largest = decoded.index == index ? decoded.largest : bar.largest;
        bars.push_back(bar);
    }
    function.bars = bars;
}

void read_sysfs(Function& function) {
    const fs::path folder = devices_folder / to_string(function.address);
    std::error_code unbound;
    function.driver = fs::read_symlink(folder / "driver", unbound).filename();
    function.iommu = first_line(folder / "iommu_group/type");
    if (function.iommu.empty())
        function.iommu = "off";
    function.dma_bits = static_cast<unsigned>(to_number(contents(folder / "dma_mask_bits")));
    function.vram = to_number(contents(folder / "mem_info_vram_total"));
    for (const auto& [file, total] : {std::pair{"aer_dev_correctable", "TOTAL_ERR_COR "},
                                      {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL "},
                                      {"aer_dev_fatal", "TOTAL_ERR_FATAL "}})
        function.logged_errors += to_number(after(contents(folder / file), total));

    if (p2p::detail::is_enabled(function.address))
        function.peer_node = p2p::detail::device_file_of(function.address);
    const char* kind = p2p::detail::gpu_driver(function.driver).node_prefix();
    for (const std::string& name : entries(folder / "drm", kind))
        function.gpu_node = "/dev/dri/" + name;
    for (const std::string& node : {function.peer_node, function.gpu_node})
        if (!node.empty() && ::faccessat(AT_FDCWD, node.c_str(), R_OK | W_OK, AT_EACCESS) != 0)
            (errno == EACCES ? function.forbidden_node : function.missing_node) = node;
}

Function read_function(pci_dev* device) {
    pci_fill_info(device, PCI_FILL_IDENT | PCI_FILL_CLASS | PCI_FILL_BASES | PCI_FILL_SIZES |
                              PCI_FILL_NUMA_NODE);
    const p2p::PciAddress address{static_cast<std::uint32_t>(device->domain), device->bus,
                                  device->dev, device->func};
    const std::vector<std::uint8_t> config = read_config(device);
    Function function;
    try {
        function = decode(address, config);
    } catch (const BadInput&) { // one faulty device must not hide the others
        function = decode(address, std::span(config).first(64));
    }
    // If Linux cannot access the extended configuration space, it cannot have enabled ACS there.
    std::error_code ignored;
    if (config.size() == 256 &&
        fs::file_size(devices_folder / to_string(address) / "config", ignored) == 256)
        function.complete = true;
    function.vendor = device->vendor_id; // a virtual function's registers do not contain its ID
    function.device = device->device_id;
    function.device_class = device->device_class;
    function.numa_node = device->numa_node;
    take_bars(*device, function);
    read_sysfs(function);
    return function;
}

} // namespace

Machine read_live() {
    if (!p2p::detail::has_sysfs())
        throw p2p::Error(p2p::Reason::system_error, p2p::detail::no_sysfs_cause,
                         p2p::detail::no_sysfs_cure);
    Machine machine{.system = read_system()};
    if (!present(devices_folder)) // libpci would exit the process
        return machine;
    const Library library = open_library();
    library->method = PCI_ACCESS_SYS_BUS_PCI;
    pci_init(library.get());
    pci_scan_bus(library.get());
    for (pci_dev* device = library->devices; device; device = device->next)
        machine.functions.push_back(read_function(device));
    std::sort(machine.functions.begin(), machine.functions.end(),
              [](const Function& a, const Function& b) { return a.address < b.address; });
    return machine;
}

void add_names(Machine& machine) {
    // Looking up names needs no bus access, but pci_init() requires an access method. An empty dump
    // is one that always works.
    const Library library = open_library();
    std::string parameter = "dump.name";
    std::string empty = "/dev/null";
    library->method = PCI_ACCESS_DUMP;
    pci_set_param(library.get(), parameter.data(), empty.data());
    pci_init(library.get());
    for (Function& function : machine.functions) {
        std::array<char, 256> buffer{};
        const char* name = pci_lookup_name(library.get(), buffer.data(), buffer.size(),
                                           PCI_LOOKUP_DEVICE | PCI_LOOKUP_NO_NUMBERS,
                                           function.vendor, function.device);
        function.name = name ? name : "";
        std::erase_if(function.name, [](char each) { return each < ' ' || each > '~'; });
    }
}

} // namespace doctor
