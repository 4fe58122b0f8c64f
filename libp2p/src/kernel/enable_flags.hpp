// SPDX-License-Identifier: MIT
// For `gpup2p rescan`, which needs the one option of Peer::enable() that the public API does not
// report. It is inline, so that the library need not export it.
#pragma once

#include "../common/device_files.hpp"

#include <fcntl.h>
#include <linux/gpup2p.h>
#include <sys/ioctl.h>

#include <system_error>

namespace p2p::detail::kernel {

/// Returns whether the card was enabled with EnableOptions::keep_master.
inline bool keeps_master(const PciAddress& card) {
    const int file = ::open(device_file_of(card).c_str(), O_RDWR | O_CLOEXEC);
    gpup2p_peer_status answer = {.header = {.size = sizeof answer}};
    const int error = file < 0 || ::ioctl(file, GPUP2P_IOC_PEER_STATUS, &answer) != 0 ? errno : 0;
    ::close(file);
    if (error != 0)
        throw std::system_error(error, std::generic_category(),
                                "cannot read the options of " + to_string(card));
    return (answer.flags & GPUP2P_ENABLE_KEEP_MASTER) != 0;
}

} // namespace p2p::detail::kernel
