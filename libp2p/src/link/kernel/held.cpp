// SPDX-License-Identifier: MIT
// The module keeps a released pin's whole buffer object from its driver. However, ROCm carves small
// allocations out of such objects, and hands a freed one out again without asking the driver. Those
// are therefore freed only when the module has let go of them.
#include "base/owner.hpp"
#include "link/kernel/kernel.hpp"

#include <list>

namespace p2p::detail::kernel {

namespace {

struct Held {
    std::string card;
    std::uint32_t handle = 0;
    std::shared_ptr<void> memory;
    unsigned depth = fork_depth(); ///< a GPU's runtime does not survive fork()
};

using AllHeld = Locked<std::list<Held>>;

bool is_kept(const DeviceFile& file, std::uint32_t handle) {
    gpup2p_pin_info request = {.flags = GPUP2P_INFO_NEXT | GPUP2P_INFO_KEPT, .handle = handle - 1};
    return file.call(GPUP2P_IOC_PIN_INFO, request) == Reason::none && request.handle == handle;
}

} // namespace

void hold_while_kept(const DeviceFile& file, std::uint32_t handle, std::shared_ptr<void> memory) {
    AllHeld()->push_back({file.name(), handle, std::move(memory)});
    free_unkept(file);
}

void free_unkept(const DeviceFile& file) {
    std::list<Held> unkept; // is destroyed after the unlock, because a runtime may call back
    const AllHeld all;
    for (auto next = all->begin(); next != all->end();) {
        const auto held = next++;
        if (held->depth == fork_depth() && held->card == file.name() &&
            !is_kept(file, held->handle))
            unkept.splice(unkept.end(), *all, held);
    }
}

} // namespace p2p::detail::kernel
