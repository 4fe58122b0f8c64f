// SPDX-License-Identifier: MIT
// Converts between the elements of a typed buffer or an image, and four channels in registers.
#pragma once

#include "mi210/shader/access.hpp"

namespace mi210::shader {

class TexelFormat {
public:
    /// Takes the fields DATA_FORMAT, NUM_FORMAT and DST_SEL_X to DST_SEL_W of a descriptor. Throws
    /// if the model does not have the format.
    TexelFormat(u32 layout, u32 kind, u32 selectors);

    [[nodiscard]] unsigned size() const { return size_; }

    // `channels` has a bit for each of X, Y, Z and W. Those that are set take consecutive
    // registers.
    void load(Wave& wave, const Addresses& from, unsigned channels, unsigned reg,
              bool coherent) const;
    void store(Wave& wave, const Addresses& to, unsigned channels, unsigned reg) const;

private:
    [[nodiscard]] u32 selector(unsigned channel) const { return field(selectors_, 3 * channel, 3); }
    [[nodiscard]] u32 decode(u32 bits, unsigned component) const;
    [[nodiscard]] u32 encode(u32 value, unsigned component) const;

    u32 kind_;
    u32 selectors_;
    std::array<unsigned, 4> widths_ = {}; ///< of the components, from the lowest bits
    std::array<unsigned, 4> starts_ = {};
    unsigned size_ = 0;
};

} // namespace mi210::shader
