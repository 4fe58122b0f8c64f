// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

namespace ocl {

/// Widens a sequence of 32-bit values, so that plain comparison works across a wrap. A value more
/// than 2^31 below the one before it starts a new lap; within a lap, order is unsigned.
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
