// SPDX-License-Identifier: MIT
#pragma once

#include "fd.hpp"
#include "link.hpp"

#include <linux/gpup2p.h>

namespace p2p::detail::kernel {

/// An open file of /dev/gpup2p/.
class DeviceFile {
public:
    explicit DeviceFile(const std::string& name);

    /// Returns the kernel's reason, which is none on success. An interrupted call is repeated.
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

private:
    Reason issue(unsigned long command, gpup2p_header* header) const;

    Fd fd_;
};

PciAddress from_kernel(const gpup2p_pci_address& address);
gpup2p_pci_address to_kernel(const PciAddress& address);

} // namespace p2p::detail::kernel
