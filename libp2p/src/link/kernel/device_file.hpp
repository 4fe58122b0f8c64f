// SPDX-License-Identifier: MIT
#pragma once

#include "link/link.hpp"

#include <p2p/internal/fd.hpp>

#include <linux/gpup2p.h>

namespace p2p::detail::kernel {

/// An open device file in /dev/gpup2p/: either a card's, or the control device.
class DeviceFile {
public:
    explicit DeviceFile(std::string name);

    /// Issues an ioctl and returns the module's error code, which is Reason::none on success. The
    /// call is repeated if a signal interrupts it.
    template <typename Argument>
    Reason call(unsigned long command, Argument& argument) const {
        Reason reason = Reason::interrupted;
        while (reason == Reason::interrupted)
            reason = call_once(command, argument);
        return reason;
    }

    template <typename Argument>
    Reason call_once(unsigned long command, Argument& argument) const {
        argument.header.size = sizeof argument;
        return issue(command, &argument.header);
    }

    [[nodiscard]] int fd() const { return fd_.get(); }
    [[nodiscard]] const std::string& name() const { return name_; }

private:
    Reason issue(unsigned long command, gpup2p_header* header) const;

    std::string name_;
    Fd fd_;
};

PciAddress from_kernel(const gpup2p_pci_address& address);
gpup2p_pci_address to_kernel(const PciAddress& address);

} // namespace p2p::detail::kernel
