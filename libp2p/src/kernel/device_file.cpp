// SPDX-License-Identifier: MIT
#include "kernel/device_file.hpp"

#include "kernel/kernel.hpp"
#include "pci.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

namespace p2p::detail::kernel {

namespace {
constexpr const char* folder = "/dev/gpup2p/";
}

void require_module() {
    if (::access("/sys/module/gpup2p", F_OK) != 0)
        throw Error(Reason::module_missing, "the gpup2p kernel module is not loaded");
}

std::vector<PciAddress> peers() {
    std::vector<PciAddress> all;
    for (const std::string& name : pci::entries(folder)) {
        if (const auto address = PciAddress::parse(name))
            all.push_back(*address);
    }
    return all;
}

DeviceFile::DeviceFile(std::string name) : name_(std::move(name)) {
    const std::string path = folder + name_;
    const int fd = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    const int error = errno;
    fd_ = Fd(fd);
    if (fd_)
        return;
    if (error == EACCES || error == EPERM)
        throw Error(Reason::permission, "you may not open " + path);
    require_module();
    if ((error == ENOENT || error == ENODEV) && PciAddress::parse(name_))
        throw Error(Reason::peer_disabled, name_ + " is not enabled for gpup2p",
                    "run `gpup2p enable " + name_ + "` as root");
    throw_errno("open " + path, error);
}

Reason DeviceFile::issue(unsigned long command, gpup2p_header* header) const {
    header->reason = GPUP2P_REASON_NONE;
    if (::ioctl(fd_.get(), command, header) == 0)
        return Reason::none;
    return header->reason != GPUP2P_REASON_NONE ? Reason(header->reason) : Reason::system_error;
}

PciAddress from_kernel(const gpup2p_pci_address& address) {
    return {address.domain, address.bus, std::uint8_t(address.devfn >> 3U),
            std::uint8_t(address.devfn & 7U)};
}

gpup2p_pci_address to_kernel(const PciAddress& address) {
    return {address.domain, address.bus, std::uint8_t(address.device << 3U | address.function), 0};
}

} // namespace p2p::detail::kernel
