// SPDX-License-Identifier: MIT
// Reads the running system's Linux kernel configuration, modules, NUMA distances and OpenCL setup.
#include "machine.hpp"

#include <p2p/internal/fd.hpp>
#include <p2p/internal/function.hpp>
#include <p2p/internal/routes.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

namespace inventory {
namespace {

void read_kernel(System& system) {
    utsname names{};
    ::uname(&names);
    system.release = names.release;
    std::sscanf(names.release, "%u.%u", &system.version.first, &system.version.second);

    const fs::path folder = "/lib/modules/" + system.release;
    std::string config;
    for (const fs::path& path :
         {fs::path("/boot/config-" + system.release), folder / "config", folder / "build/.config"})
        config = config.empty() ? contents(path) : config;
    if (!config.empty()) {
        system.p2pdma = contains(config, "\nCONFIG_PCI_P2PDMA=y");
        system.move_notify = contains(config, "\nCONFIG_DMABUF_MOVE_NOTIFY=y");
    } else if (const std::string symbols = contents("/proc/kallsyms"); !symbols.empty()) {
        system.p2pdma = contains(symbols, " pci_p2pdma_distance_many\n");
    }

    const std::string cpu = contents("/proc/cpuinfo");
    system.cpu_forwards = contains(after(cpu, "vendor_id"), "AuthenticAMD") &&
                          leading_number(after(cpu, "cpu family\t: ")) >= 0x17U;
    // Linux hides this CPU flag unless memory encryption is active.
    system.encrypts_memory = contains(after(cpu, "\nflags") + " ", " sme ");
}

void read_modules(System& system) {
    const fs::path folder = "/lib/modules/" + system.release;
    const std::string installed = contents(folder / "modules.dep");
    std::set<std::string> names = {"gpup2p"};
    for (const auto& route : p2p::detail::routes_by_priority)
        names.emplace(route.module);
    for (const auto& driver : p2p::detail::gpu_drivers)
        names.emplace(driver.module);
    for (const std::string& name : names) {
        const fs::path state = "/sys/module/" + name;
        system.modules[name] = {.loaded = present(state),
                                .installed = contains(installed, "/" + name + ".ko"),
                                .out_of_tree = contains(contents(state / "taint"), "O")};
    }
    system.headers = present(folder / "build/Makefile");
    system.dkms = present("/usr/sbin/dkms") || present("/usr/bin/dkms");
    system.in_dkms = present("/var/lib/dkms/gpup2p");

    // The variable's four bytes of attributes come before its value.
    const std::string secure_boot =
        contents("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
    const std::string lockdown = contents("/sys/kernel/security/lockdown");
    system.needs_signature = (secure_boot.size() == 5 && secure_boot.back() == 1) ||
                             (!lockdown.empty() && !contains(lockdown, "[none]")) ||
                             first_line("/sys/module/module/parameters/sig_enforce") == "Y";
}

void read_numa(System& system) {
    const fs::path folder = "/sys/devices/system/node";
    std::map<int, std::string> rows;
    for (const std::string& name : entries(folder, "node"))
        rows[leading_number<int>(name.substr(4)).value_or(0)] =
            contents(folder / name / "distance");
    for (const auto& [from, row] : rows) {
        std::istringstream distances(row);
        for (const auto& to : rows)
            distances >> system.numa_distance[{from, to.first}];
    }
}

void read_kfd(System& system) {
    struct Version {
        std::uint32_t major, minor;
    } version = {};
    const p2p::detail::Fd kfd(::open("/dev/kfd", O_RDWR | O_CLOEXEC));
    // This is AMDKFD_IOC_GET_VERSION. Its header is not included, because it expects libdrm's
    // header under a different path.
    if (kfd && ::ioctl(kfd.get(), _IOR('K', 1, Version), &version) == 0)
        system.kfd_exports = std::pair(version.major, version.minor) >= std::pair(1U, 12U);
    system.kfd_missing = present("/sys/class/kfd/kfd") && !present("/dev/kfd");
    system.kfd_usable = bool(kfd);
}

void read_opencl(System& system) {
    system.loader = opencl_loader();
    // Loaders have no function that reports this, but one that supports layers names the variable.
    system.loader_layers = contains(contents(system.loader), "OPENCL_LAYERS");

    // AMD's packages install a version file next to lib/. For Debian's packages, the version is
    // only in dpkg's database.
    const fs::path hsa = p2p::detail::library_file("libhsa-runtime64.so.1", "hsa_init");
    system.rocm = first_line(hsa.empty() ? "/opt/rocm/.info/version"
                                         : hsa.parent_path() / "../.info/version");
    if (!system.rocm.empty() || hsa.empty())
        return;
    const std::string packages = contents("/var/lib/dpkg/status");
    const std::size_t entry = packages.find("Package: libhsa-runtime64-1\n");
    system.rocm = hsa.string().starts_with("/usr/lib/") && entry != std::string::npos
                      ? after(packages.substr(entry), "\nVersion: ")
                      : "with " + hsa.filename().string();
}

} // namespace

std::string opencl_loader() {
    return p2p::detail::library_file("libOpenCL.so.1", "clGetPlatformIDs");
}

System read_system() {
    System system;
    read_kernel(system);
    read_modules(system);
    read_numa(system);
    read_kfd(system);
    read_opencl(system);
    return system;
}

} // namespace inventory
