// SPDX-License-Identifier: MIT
// The routines that copy to and from mapped device memory. There is one set per instruction set.
#pragma once

#include <cstddef>
#include <span>

namespace p2p::detail {

using CopyFunction = void(std::byte* to, const std::byte* from, std::size_t size);

/// The functions with which one instruction set copies whole cache lines. The address in the
/// mapping must be aligned to a cache line.
struct CopyRoutine {
    static constexpr std::size_t line = 64;

    const char* name;
    CopyFunction* store_lines;
    CopyFunction* load_lines;

    /// These copy a range of any size and alignment, with a fence before and after.
    void to_mapping(std::byte* mapping, const std::byte* from, std::size_t size) const;
    void from_mapping(std::byte* to, const std::byte* mapping, std::size_t size) const;
};

/// Returns the routines that this CPU supports, with the best one first.
std::span<const CopyRoutine> copy_routines();

#ifdef __x86_64__
CopyFunction store_sse41, load_sse41;
CopyFunction store_avx2, load_avx2;
#endif

} // namespace p2p::detail
