// SPDX-License-Identifier: MIT
// The stock amdgpu, as a test sees and disturbs it.
#pragma once

#include "guest.hpp"

namespace test {

struct Where {
    bool in_vram = false;
    unsigned pin_count = 0;
};

/// From amdgpu's own list of buffers.
Where where_amdgpu_has(int dmabuf);

/// amdgpu's figures for VRAM, in bytes. What is not pinned is usable.
struct Counters {
    std::uint64_t used, visible_used, usable, visible_usable;
    bool operator==(const Counters&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Counters& counters);

/// Once they have stopped changing: amdgpu frees a buffer late if the GPU has just used it.
Counters counters();

/// Has amdgpu move every buffer that is not pinned to system RAM.
void evict_vram();

/// Fills VRAM with unpinned buffers, and frees every other one.
[[nodiscard]] Restore fragment_vram(std::uint64_t hole = 2_MiB);

/// By the one method that needs no firmware. It loses VRAM.
void reset_gpu();

/// The GPU's driver leaves, and comes back on a new PCI device: the stock one cannot be bound to
/// the old device while any of its buffers is open.
void replug_gpu();

/// The dma-buf that this process got last, such as one that libp2p keeps to itself.
int newest_dmabuf();

} // namespace test
