// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

namespace ocl {

/// Extends a sequence of 32-bit values to 64 bits, so that they can be compared across a
/// wraparound. A value that is more than 2^31 below the previous one counts as a wraparound.
/// Between wraparounds, values compare as unsigned numbers.
class WrappingCounter {
public:
    std::uint64_t widen(std::uint32_t value) {
        if (value < last_ && last_ - value > 0x8000'0000U)
            ++wraps_;
        last_ = value;
        return wraps_ << 32U | value;
    }

private:
    std::uint64_t wraps_ = 0;
    std::uint32_t last_ = 0;
};

} // namespace ocl
