// SPDX-License-Identifier: MIT
// Turns a dispatch packet and its kernel's descriptor into work-groups that are ready to run.
#pragma once

#include "mi210/shader/wave.hpp"

namespace mi210::shader {

/// Where a packet lies, which its kernel can ask for.
struct Origin {
    u64 packet_address = 0;
    u64 queue_address = 0; ///< of the amd_queue_t
    u64 packet_index = 0;
};

class Launch {
public:
    /// Throws if the packet asks for more than the GPU has.
    Launch(const AddressSpace& memory, Words packet, const Origin& origin);

    [[nodiscard]] u64 entry() const { return entry_; }
    [[nodiscard]] u64 group_count() const { return u64{groups_[0]} * groups_[1] * groups_[2]; }
    [[nodiscard]] u32 lds_size() const { return lds_size_; }
    /// The last group on each axis may be smaller than the others.
    [[nodiscard]] u32 wave_count(u64 group) const;

    /// Sets up the registers and the scratch memory of one of a group's waves.
    void start(Wave& wave, u64 group, u32 index) const;

private:
    using Triple = std::array<u32, 3>;

    [[nodiscard]] Triple position_of(u64 group) const;
    [[nodiscard]] Triple size_of(u64 group) const;

    Triple grid_ = {1, 1, 1};
    Triple group_size_ = {1, 1, 1};
    Triple groups_ = {};
    u32 scratch_size_;
    u32 lds_size_;
    u64 entry_ = 0;
    u32 mode_ = 0;
    u32 resources_ = 0;             ///< COMPUTE_PGM_RSRC2
    std::vector<u32> user_scalars_; ///< the same in every wave
};

} // namespace mi210::shader
