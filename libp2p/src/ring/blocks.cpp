// SPDX-License-Identifier: MIT
#include "ring/blocks.hpp"

#include "link/link.hpp"

#include <algorithm>
#include <bit>

namespace p2p::detail {

namespace {

/// Linux's largest run of pages, which is all that is contiguous without an IOMMU.
constexpr std::uint64_t largest_run = std::uint64_t{4} << 20U;

bool smaller_may_help(Reason reason) {
    using enum Reason;
    constexpr std::array reasons = {scattered,        vram_full,         bar_too_small, system_ram,
                                    outside_aperture, allocation_failed, wrong_bar,     no_memory,
                                    map_failed,       runtime_failed,    bad_range};
    return std::ranges::count(reasons, reason) != 0;
}

} // namespace

std::uint64_t stride_of(std::uint64_t frame_size) { return round_up(frame_size, page_size); }

Blocks allocate_blocks(const Peer& peer, const RingOptions& options, const Allocator& allocate,
                       const std::function<void()>& begin) {
    const std::uint64_t stride = stride_of(options.frame_size);
    const std::uint32_t fewest = (options.slots + max_blocks - 1) / max_blocks;
    Blocks blocks = {.slots_each = options.layout == SlotLayout::separate ? 1 : options.slots};
    if (options.memory == StreamMemory::host && !is_software(peer) && !peer.info().translated)
        blocks.slots_each =
            std::clamp(std::uint32_t(largest_run / stride), fewest, blocks.slots_each);
    for (;;) {
        if (begin)
            begin();
        blocks.pins.clear();
        try {
            for (std::uint32_t slot = 0; slot < options.slots; slot += blocks.slots_each) {
                const std::uint32_t slots = std::min(blocks.slots_each, options.slots - slot);
                blocks.pins.push_back(allocate((slots - 1) * stride + options.frame_size));
            }
            return blocks;
        } catch (const Error& error) {
            for (const Pin& pin : blocks.pins)
                Access::object(pin).confirm_unused();
            if (blocks.slots_each == fewest || !smaller_may_help(error.reason()))
                throw;
        }
        blocks.slots_each = std::max(std::bit_floor(blocks.slots_each - 1), fewest);
    }
}

} // namespace p2p::detail
