// SPDX-License-Identifier: MIT
#include "mi210/shader/launch.hpp"

#include <algorithm>

namespace mi210::shader {

namespace {

// Words of a dispatch packet
namespace packet_word {
constexpr unsigned group_size = 1;
constexpr unsigned grid = 3;
constexpr unsigned scratch_size = 6;
constexpr unsigned lds_size = 7;
constexpr unsigned descriptor = 8;
constexpr unsigned arguments = 10;
} // namespace packet_word

/// The kernel's descriptor, as LLVM's AMDGPUUsage has it.
struct Descriptor {
    std::array<u32, 4> sizes;
    u64 entry_offset;
    std::array<u32, 6> reserved;
    u32 resources_1;
    u32 resources_2;
    u16 wanted_scalars;
    u16 preload;
    u32 unused;
};
static_assert(sizeof(Descriptor) == 64);

constexpr u32 most_items = 1024;
constexpr u32 most_lds = 64 << 10;
constexpr u32 lds_granule = 512;
constexpr u32 most_scratch = 128 << 10;

u32 divide_up(u64 value, u32 by) { return u32((value + by - 1) / by); }

std::vector<u32> user_scalars_of(const Descriptor& descriptor, Words packet, const Origin& origin) {
    constexpr u64 swizzled = u64{1} << 63U;
    const u32 scratch_size = packet[packet_word::scratch_size];
    // The value and the number of registers for each bit of the descriptor's mask
    const std::array<std::pair<u64, unsigned>, 7> offers = {
        {{scratch_buffer | swizzled, 4},
         {origin.packet_address, 2},
         {origin.queue_address, 2},
         {pair(packet, packet_word::arguments), 2},
         {origin.packet_index, 2},
         {0, 2}, // the flat scratch base
         {scratch_size, 1}}};
    std::vector<u32> scalars;
    for_each_lane(field(descriptor.wanted_scalars, 0, offers.size()), [&](unsigned index) {
        const auto [value, count] = offers.at(index);
        const std::array<u32, 4> words = {u32(value), u32(value >> 32U)};
        scalars.insert(scalars.end(), words.begin(), words.begin() + count);
    });
    return scalars;
}

} // namespace

Launch::Launch(const AddressSpace& memory, Words packet, const Origin& origin)
    : scratch_size_(packet[packet_word::scratch_size]),
      lds_size_(divide_up(packet[packet_word::lds_size], lds_granule) * lds_granule) {
    for (unsigned axis = 0; axis < field(packet[0], 16, 2); ++axis) {
        group_size_[axis] = field(pair(packet, packet_word::group_size), 16 * axis, 16);
        grid_[axis] = packet[packet_word::grid + axis];
    }
    const u64 items = u64{group_size_[0]} * group_size_[1] * group_size_[2];
    if (items == 0 || items > most_items || lds_size_ > most_lds || scratch_size_ > most_scratch)
        throw std::runtime_error("gfx90a cannot run a group of " + std::to_string(items) +
                                 " work-items with " + std::to_string(lds_size_) +
                                 " bytes of LDS, and " + std::to_string(scratch_size_) +
                                 " private bytes each");
    for (unsigned axis = 0; axis < 3; ++axis)
        groups_[axis] = divide_up(grid_[axis], group_size_[axis]);

    const u64 address = pair(packet, packet_word::descriptor);
    const auto descriptor = memory.get<Descriptor>(address);
    entry_ = address + descriptor.entry_offset;
    mode_ = field(descriptor.resources_1, 12, 8) |
            field(descriptor.resources_1, 21, 1) << mode::clamp_nan_to_zero |
            field(descriptor.resources_1, 23, 1) << mode::ieee;
    resources_ = descriptor.resources_2;
    user_scalars_ = user_scalars_of(descriptor, packet, origin);

    // A kernel whose arguments come in registers starts with code for firmware that cannot do that.
    const u32 preloaded = field(descriptor.preload, 0, 7);
    const u64 first = pair(packet, packet_word::arguments) + 4 * field(descriptor.preload, 7, 9);
    for (u32 word = 0; word < preloaded; ++word)
        user_scalars_.push_back(memory.get<u32>(first + 4 * word));
    entry_ += preloaded != 0 ? 256 : 0;
}

Launch::Triple Launch::position_of(u64 group) const {
    return {u32(group % groups_[0]), u32(group / groups_[0] % groups_[1]),
            u32(group / groups_[0] / groups_[1])};
}

Launch::Triple Launch::size_of(u64 group) const {
    Triple size = position_of(group);
    for (unsigned axis = 0; axis < 3; ++axis)
        size[axis] = std::min(group_size_[axis], grid_[axis] - size[axis] * group_size_[axis]);
    return size;
}

u32 Launch::wave_count(u64 group) const {
    const Triple size = size_of(group);
    return divide_up(size[0] * size[1] * size[2], lane_count);
}

void Launch::start(Wave& wave, u64 group, u32 index) const {
    wave.state = Wave::State::running;
    wave.pc = entry_;
    wave.mode = mode_;
    wave.scratch_size = scratch_size_;
    wave.scratch.resize(u64{lane_count} * scratch_size_);

    // The wave's offset in scratch memory, which follows the other registers, is always 0.
    wave.scalars.fill(0);
    std::ranges::copy(user_scalars_, wave.scalars.begin());
    u32 reg = field(resources_, 1, 5);
    const Triple position = position_of(group);
    for_each_lane(field(resources_, 7, 3),
                  [&](unsigned axis) { wave.scalars[reg++] = position[axis]; });
    if (const bool wants_group_info = bit(resources_, 10); wants_group_info)
        wave.scalars[reg] = u32(index == 0) << 31U | wave_count(group);

    // Each work-item finds its three IDs in v0, with 10 bits for each.
    const Triple size = size_of(group);
    const u32 first = index * lane_count;
    const u32 lanes = std::min(lane_count, size[0] * size[1] * size[2] - first);
    wave.set_pair(sgpr::exec, ~u64{0} >> (lane_count - lanes));
    Triple id = {first % size[0], first / size[0] % size[1], first / size[0] / size[1]};
    for (u32 lane = 0; lane < lanes; ++lane) {
        wave.vectors[0][lane] = id[0] | id[1] << 10U | id[2] << 20U;
        for (unsigned axis = 0; axis < 3 && ++id[axis] == size[axis]; ++axis)
            id[axis] = 0;
    }
}

} // namespace mi210::shader
