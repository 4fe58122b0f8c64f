// SPDX-License-Identifier: MIT
// Runs one kernel in slices, so that it can poll for as long as it likes.
#pragma once

#include "mi210/shader/launch.hpp"

#include <list>
#include <memory>

namespace mi210::shader {

class Dispatch {
public:
    Dispatch(const AddressSpace& memory, Words packet, const Origin& origin);

    /// Runs for a few milliseconds, or until the kernel only sleeps. Returns whether it has ended.
    /// Throws with the text and the place of an instruction that fails.
    bool resume(const AddressSpace& memory, const Surroundings& surroundings);

private:
    struct Group {
        std::vector<std::byte> lds;
        std::vector<std::unique_ptr<Wave>> waves;
    };
    /// The instructions that have been decoded in one page, by their offset in words.
    using CodePage = std::array<const Instruction*, page_size / sizeof(u32)>;

    /// Starts the next group, if there is one and the GPU has room for it.
    void admit();
    /// Gives each wave a turn. Returns whether all of them have ended.
    bool advance(Group& group);
    void run(Wave& wave);
    const Instruction& fetch(u64 address);

    Launch launch_;
    const AddressSpace* memory_ = nullptr;
    Surroundings surroundings_;
    u64 next_group_ = 0;
    std::list<Group> groups_;
    unsigned resident_waves_ = 0;
    std::vector<std::unique_ptr<Wave>> spare_waves_;
    bool only_slept_ = false;
    std::unordered_map<u64, CodePage> code_;
    u64 current_page_ = ~u64{0};
    CodePage* current_code_ = nullptr;
};

} // namespace mi210::shader
