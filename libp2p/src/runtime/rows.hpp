// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <cstdint>

namespace p2p::detail {

/// A copy of `count` rows of `width` bytes.
struct RowCopy {
    struct Side {
        /// Returns the start of a row, if the buffer is a pointer.
        [[nodiscard]] std::byte* at(std::uint64_t row) const {
            return static_cast<std::byte*>(buffer) + offset + row * pitch;
        }

        void* buffer = nullptr; ///< a pointer or a cl_mem
        std::uint64_t offset = 0;
        std::uint64_t pitch = 0;
    };

    Side to = {};
    Side from = {};
    std::uint64_t width = 0;
    std::uint64_t count = 0;
};

} // namespace p2p::detail
