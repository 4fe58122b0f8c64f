// SPDX-License-Identifier: MIT

#include "base/text.hpp"

#include <p2p/internal/pci.hpp>

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace p2p::detail::pci {

namespace fs = std::filesystem;

namespace {

constexpr const char* root = "/sys/bus/pci/devices/";
constexpr std::uint64_t resource_is_memory = 0x200;

} // namespace

std::vector<std::string> entries(const std::string& folder, std::string_view prefix) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator at(folder, error), end; at != end; at.increment(error))
        if (std::string name = at->path().filename(); name.starts_with(prefix))
            names.push_back(std::move(name));
    std::sort(names.begin(), names.end());
    return names;
}

void require_sysfs() {
    if (::access("/sys/devices", F_OK) != 0)
        throw Error(Reason::system_error, "/sys is not mounted, so no device can be found",
                    "mount sysfs there, which may be read-only");
}

std::string sysfs_path(const PciAddress& device) { return root + to_string(device); }

std::uint16_t read_id(const PciAddress& device, const char* file) {
    std::uint16_t value = 0;
    std::ifstream(sysfs_path(device) + "/" + file) >> std::hex >> value;
    return value;
}

int numa_node(const PciAddress& device) {
    int node = -1;
    std::ifstream(sysfs_path(device) + "/numa_node") >> node;
    return node;
}

std::string iommu_type(const PciAddress& device) {
    std::string type;
    std::ifstream(sysfs_path(device) + "/iommu_group/type") >> type;
    return type;
}

std::vector<PciAddress> devices() {
    std::vector<PciAddress> all;
    for (const std::string& name : entries(root)) {
        if (const auto address = PciAddress::parse(name))
            all.push_back(*address);
    }
    return all;
}

std::vector<PciAddress> match(std::string_view selector) {
    const auto address = PciAddress::parse(selector);
    const bool id_form = selector.size() == 9 && selector[4] == ':';
    const auto vendor = id_form ? parse_hex(selector.substr(0, 4)) : std::nullopt;
    const auto model = id_form ? parse_hex(selector.substr(5)) : std::nullopt;
    if (!address && !(vendor && model))
        throw Error(Reason::bad_argument, quote(selector) + " does not name a PCI device",
                    "give an address such as 0000:03:00.0, or vendor:device such as 10ee:7038");

    require_sysfs();
    std::vector<PciAddress> found = devices();
    std::erase_if(found, [&](const PciAddress& device) {
        return address ? device != *address
                       : read_id(device, "vendor") != vendor || read_id(device, "device") != model;
    });
    if (found.empty())
        throw Error(Reason::no_device, "there is no PCI device " + std::string(selector));
    return found;
}

PciAddress only(const std::vector<PciAddress>& devices, const std::string& what) {
    if (devices.size() == 1)
        return devices.front();
    std::string names;
    for (const PciAddress& device : devices)
        names += (names.empty() ? "" : ", ") + to_string(device);
    throw Error(Reason::ambiguous,
                "there are " + std::to_string(devices.size()) + " " + what + " (" + names + ")");
}

std::string driver(const PciAddress& device) {
    std::error_code error;
    return fs::read_symlink(sysfs_path(device) + "/driver", error).filename();
}

std::string drm_node(const PciAddress& device, std::string_view kind) {
    const std::vector<std::string> names = entries(sysfs_path(device) + "/drm", kind);
    return names.empty() ? "" : "/dev/dri/" + names.front();
}

std::vector<Aperture> bars(const PciAddress& device) {
    std::ifstream file(sysfs_path(device) + "/resource");
    std::vector<Aperture> all;
    for (unsigned bar = 0; bar < 6; ++bar) {
        std::uint64_t start = 0;
        std::uint64_t last = 0;
        std::uint64_t flags = 0;
        file >> std::hex >> start >> last >> flags;
        all.push_back({bar, start, (flags & resource_is_memory) != 0 ? last - start + 1 : 0});
    }
    return all;
}

std::size_t distance(const PciAddress& a, const PciAddress& b) {
    std::error_code error;
    const fs::path from = fs::canonical(sysfs_path(a), error);
    const fs::path to = fs::canonical(sysfs_path(b), error);
    const auto [up, down] = std::mismatch(from.begin(), from.end(), to.begin(), to.end());
    return std::distance(up, from.end()) + std::distance(down, to.end());
}

} // namespace p2p::detail::pci
