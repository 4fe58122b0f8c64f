// SPDX-License-Identifier: MIT
// Helpers that inspect the stock amdgpu and put it under stress.
#pragma once

#include "guest.hpp"

namespace test {

struct Where {
    bool in_vram = false;
    unsigned pin_count = 0;
};

/// Looks the buffer up in amdgpu's debugfs list of buffers.
Where where_amdgpu_has(int dmabuf);

/// amdgpu's VRAM statistics, in bytes. "Usable" means not pinned.
struct Counters {
    std::uint64_t used, visible_used, usable, visible_usable;
};

/// amdgpu defers freeing a recently used buffer, so "used" may still include one.
Counters counters();
/// Frees the kept memory, and returns whether no more VRAM is then used or pinned than `before`.
bool counters_return_to(const Counters& before);

/// Makes amdgpu move every buffer that is not pinned to system RAM.
void evict_vram();

/// Fills VRAM with unpinned buffers, and frees every other one.
[[nodiscard]] Restore fragment_vram(std::uint64_t hole = 2_MiB);

/// Resets the GPU by the only method that needs no firmware. The contents of VRAM are lost.
void reset_gpu();

/// Unbinds the GPU's driver and binds it again. For the stock amdgpu this removes and rescans the
/// PCI device, because that driver cannot rebind to a device while any of its buffers is open.
void replug_gpu();

} // namespace test
