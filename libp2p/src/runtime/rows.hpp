// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

namespace p2p::detail {

/// A copy of `count` rows of `width` bytes.
struct RowCopy {
    struct Side {
        void* buffer; ///< a pointer or a cl_mem
        std::uint64_t offset;
        std::uint64_t pitch;
    };

    Side to;
    Side from;
    std::uint64_t width;
    std::uint64_t count;
};

} // namespace p2p::detail
