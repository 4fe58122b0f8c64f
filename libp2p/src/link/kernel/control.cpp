// SPDX-License-Identifier: MIT
#include "link/kernel/device_file.hpp"
#include "link/kernel/errors.hpp"
#include "link/kernel/kernel.hpp"

namespace p2p::detail::kernel {

void enable(const PciAddress& device, const EnableOptions& options) {
    const std::string action = "enable " + to_string(device);
    if (options.dma_bits != 0 && (options.dma_bits < 24 || options.dma_bits > 64))
        throw Error(Reason::bad_argument,
                    "a DMA mask cannot have " + std::to_string(options.dma_bits) + " bits",
                    "use a value from 24 to 64");
    if (options.windows.size() > GPUP2P_MAX_WINDOWS)
        check(action, Reason::bad_window);

    gpup2p_enable request = {
        .device = to_kernel(device),
        .flags = (options.keep_master ? GPUP2P_ENABLE_KEEP_MASTER : 0) |
                 (options.users_may_restart ? GPUP2P_ENABLE_USER_RESTART : 0),
        .dma_bits = options.dma_bits,
    };
    for (const Window& window : options.windows)
        request.windows[request.window_count++] = {window.bar, 0, window.offset, window.size};
    check(action, DeviceFile("control").call(GPUP2P_IOC_ENABLE, request));
}

void disable(const PciAddress& device, bool force) {
    gpup2p_disable request = {.device = to_kernel(device),
                              .flags = force ? GPUP2P_DISABLE_FORCE : 0};
    const Reason reason = DeviceFile("control").call(GPUP2P_IOC_DISABLE, request);
    if (reason == Reason::peer_disabled)
        throw Error(reason, to_string(device) + " is not enabled for gpup2p",
                    "run `gpup2p list` to see the enabled cards");
    check("disable " + to_string(device), reason);
}

} // namespace p2p::detail::kernel
