// SPDX-License-Identifier: MIT
#pragma once

#include "mi210/address_space.hpp"

#include <map>
#include <vector>

namespace mi210 {

struct Launch {
    const AddressSpace& memory;
    u64 arguments;
    u32 items;

    /// The arguments, taken as 64-bit words.
    u64 operator[](u64 index) const { return memory.get<u64>(arguments + index * sizeof(u64)); }

    [[nodiscard]] std::vector<u32> words_at(u64 address, u64 count) const {
        std::vector<u32> words(count);
        memory.read(address, std::as_writable_bytes(std::span(words)));
        return words;
    }
};

/// Stand-ins by the kernel's name. Each returns false if its kernel would still be running.
using StandIns = std::map<std::string, bool (*)(const Launch&)>;

/// Returns the stand-ins for the stream ring's kernels, and for those of its tests and examples.
StandIns stream_stand_ins();

} // namespace mi210
