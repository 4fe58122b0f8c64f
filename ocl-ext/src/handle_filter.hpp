// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace ocl {

/// Tells without a lock that a handle is not in a set, which is all that most calls of a hook need
/// to know. It is a counting Bloom filter with one hash function.
class HandleFilter {
public:
    void add(const void* handle) { ++counts_[index(handle)]; }
    void remove(const void* handle) { --counts_[index(handle)]; }
    [[nodiscard]] bool may_contain(const void* handle) const {
        return counts_[index(handle)].load(std::memory_order_relaxed) != 0;
    }

private:
    static constexpr unsigned bits = 12;
    static std::size_t index(const void* handle) {
        return reinterpret_cast<std::uintptr_t>(handle) * 0x9E37'79B9'7F4A'7C15U >> (64U - bits);
    }

    std::array<std::atomic<std::uint32_t>, std::size_t{1} << bits> counts_ = {};
};

} // namespace ocl
