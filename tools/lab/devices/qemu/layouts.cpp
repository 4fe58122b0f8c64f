// SPDX-License-Identifier: GPL-2.0-only
// Checks abi.hpp against the running QEMU, using its version and some of its own objects.
#include "qemu/abi.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <stdexcept>
#include <string>

namespace qemu {

namespace {

void expect(bool holds, const std::string& structure) {
    if (!holds)
        throw std::runtime_error("this QEMU's " + structure +
                                 " is not laid out as tools/lab/devices/qemu/abi.hpp has it");
}

bool is_code(void* address) {
    Dl_info info = {};
    return ::dladdr(address, &info) != 0;
}

} // namespace

int type_stage() {
    // Debian 12, Debian 13 and its backports.
    const std::map<std::string, int> stages = {{"7.2", 3}, {"10.0", 3}, {"11.1", 4}};
    if (::dlsym(RTLD_DEFAULT, "qmp_query_version") == nullptr)
        throw std::runtime_error("this QEMU does not export its symbols: use Debian's");
    const Version& version = **qmp_query_version(nullptr);
    const std::string name = std::to_string(version.major) + "." + std::to_string(version.minor);
    if (!stages.contains(name))
        throw std::runtime_error("QEMU " + name + " is not known: use Debian's, or compare " +
                                 "tools/lab/devices/qemu/abi.hpp with its headers and list it");
    return stages.at(name);
}

PciClass& pci_part_of(void* type_class) {
    // Being called at all verifies the offset of class_init. This verifies the last member.
    expect(object_class_dynamic_cast(type_class, "pci-express-device") != nullptr, "TypeInfo");

    auto* known = static_cast<std::byte*>(object_class_by_name("pci-testdev"));
    constexpr std::size_t longest_device_class = 512;
    for (std::size_t at = 0; known && at < longest_device_class; at += alignof(PciClass)) {
        const auto& part = *reinterpret_cast<const PciClass*>(known + at);
        if (part.vendor_id != 0x1B36 || part.device_id != 5)
            continue;
        expect(is_code(reinterpret_cast<void*>(part.realize)) && is_code(part.exit) &&
                   !part.config_read && !part.config_write && part.class_id == 0xFF,
               "PCIDeviceClass");
        return *reinterpret_cast<PciClass*>(static_cast<std::byte*>(type_class) + at);
    }
    throw std::runtime_error("this QEMU has no pci-testdev to show where a class keeps its IDs");
}

std::uint8_t* config_of(void* device) {
    // It is the first pointer in the structure that leads to the device's IDs.
    const std::uint32_t ids = pci_default_read_config(device, 0, sizeof ids);
    constexpr std::size_t longest_device_state = 64;
    constexpr std::uintptr_t page_size = 4096;
    for (std::size_t word = 0; word < longest_device_state; ++word) {
        const std::uintptr_t address = static_cast<std::uintptr_t*>(device)[word];
        unsigned char resident = 0;
        const bool is_pointer =
            address % sizeof address == 0 &&
            ::mincore(reinterpret_cast<void*>(address & ~(page_size - 1)), 1, &resident) == 0;
        auto* bytes = reinterpret_cast<std::uint8_t*>(address);
        if (is_pointer && std::memcmp(bytes, &ids, sizeof ids) == 0)
            return bytes;
    }
    throw std::runtime_error("this QEMU's PCIDevice does not point to its configuration space");
}

void check_region_ops() {
    const auto find = [](const char* name) {
        const auto* ops = static_cast<const MemoryRegionOps*>(::dlsym(RTLD_DEFAULT, name));
        expect(ops != nullptr, name);
        return *ops;
    };
    const MemoryRegionOps config = find("pci_host_data_le_ops");
    const MemoryRegionOps nothing = find("unassigned_mem_ops");
    expect(is_code(reinterpret_cast<void*>(config.read)) &&
               is_code(reinterpret_cast<void*>(config.write)) && !config.read_with_attrs &&
               !config.write_with_attrs && config.endianness != 0 && is_code(nothing.valid.accepts),
           "MemoryRegionOps");
}

void check_fits(const Opaque& object) {
    expect(object.guard == Opaque::unused, "MemoryRegion or QEMUTimer");
}

} // namespace qemu
