// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <span>

namespace p2p::detail {

using CopyFunction = void(std::byte* to, const std::byte* from, std::size_t size);

/// One instruction set's copies of whole cache lines. The mapping's side starts on a line.
struct CopyRoutine {
    static constexpr std::size_t line = 64;

    const char* name;
    CopyFunction* store_lines;
    CopyFunction* load_lines;

    /// Any range, with fences.
    void to_mapping(std::byte* mapping, const std::byte* from, std::size_t size) const;
    void from_mapping(std::byte* to, const std::byte* mapping, std::size_t size) const;
};

/// Those that this CPU can run, best first.
std::span<const CopyRoutine> copy_routines();

/// The portable pair also takes the parts of a line at either end of a range.
CopyFunction store_portable, load_portable;
#ifdef __x86_64__
CopyFunction store_sse41, load_sse41;
CopyFunction store_avx2, load_avx2;
#endif

} // namespace p2p::detail
