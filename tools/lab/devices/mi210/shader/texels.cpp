// SPDX-License-Identifier: MIT
#include "mi210/shader/texels.hpp"

#include "mi210/shader/numbers.hpp"

#include <cmath>
#include <map>

namespace mi210::shader {

namespace {

enum Kind : u32 { unorm, snorm, uscaled, sscaled, uint, sint, real = 7, srgb = 9 };
enum Selector : u32 { zero, one, first_component = 4 };
constexpr unsigned alpha = 3;

bool is_signed(u32 kind) { return kind == snorm || kind == sscaled || kind == sint; }

f64 largest(u32 kind, unsigned width) { return std::ldexp(1, int(width) - is_signed(kind)) - 1; }

f64 from_srgb(f64 value) {
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

} // namespace

TexelFormat::TexelFormat(u32 layout, u32 kind, u32 selectors) : kind_(kind), selectors_(selectors) {
    static const auto& layouts = *new std::map<u32, std::array<unsigned, 4>>{{1, {8}},
                                                                             {2, {16}},
                                                                             {3, {8, 8}},
                                                                             {4, {32}},
                                                                             {5, {16, 16}},
                                                                             {8, {2, 10, 10, 10}},
                                                                             {9, {10, 10, 10, 2}},
                                                                             {10, {8, 8, 8, 8}},
                                                                             {11, {32, 32}},
                                                                             {12, {16, 16, 16, 16}},
                                                                             {13, {32, 32, 32}},
                                                                             {14, {32, 32, 32, 32}},
                                                                             {16, {5, 6, 5}},
                                                                             {17, {5, 5, 5, 1}},
                                                                             {18, {1, 5, 5, 5}},
                                                                             {19, {4, 4, 4, 4}}};
    if (!layouts.contains(layout) || (kind > sint && kind != real && kind != srgb))
        throw std::runtime_error("the model does not have the data format " +
                                 std::to_string(layout) + " with the number format " +
                                 std::to_string(kind));
    widths_ = layouts.at(layout);
    for (unsigned component = 1; component < 4; ++component)
        starts_[component] = starts_[component - 1] + widths_[component - 1];
    size_ = (starts_[alpha] + widths_[alpha]) / 8;
}

u32 TexelFormat::decode(u32 bits, unsigned component) const {
    const unsigned width = widths_[component];
    const i64 number = is_signed(kind_) ? i64{extract(i32(bits), 0, width)} : i64{bits};
    const f64 share = std::max(f64(number) / largest(kind_, width), -1.0);
    switch (kind_) {
    case uint:
    case sint:
        return u32(number);
    case real:
        return width == 16 ? bits_of(f32(from_bits<f16>(bits))) : bits;
    case uscaled:
    case sscaled:
        return bits_of(f32(number));
    default:
        return bits_of(f32(kind_ == srgb && component != alpha ? from_srgb(share) : share));
    }
}

u32 TexelFormat::encode(u32 value, unsigned component) const {
    const unsigned width = widths_[component];
    if (kind_ == real)
        return width == 16 ? bits_of(f16(from_bits<f32>(value))) : value;
    if (kind_ == srgb)
        throw std::runtime_error("gfx90a cannot store to an sRGB image");
    const f64 most = largest(kind_, width);
    const f64 least = kind_ == snorm ? -most : is_signed(kind_) ? -most - 1 : 0;
    const f64 number = kind_ == uint   ? f64(value)
                       : kind_ == sint ? f64(i32(value))
                                       : from_bits<f32>(value) * (kind_ <= snorm ? most : 1);
    return u32(saturate<i64>(std::clamp(std::nearbyint(number), least, most)));
}

void TexelFormat::load(Wave& wave, const Addresses& from, unsigned channels, unsigned reg,
                       bool coherent) const {
    const u32 unit = kind_ == uint || kind_ == sint ? 1 : bits_of(1.0F);
    for_each_lane(wave.exec(), [&](unsigned lane) {
        std::array<u32, 4> words = {};
        read_bytes(wave, lane, from[lane], std::as_writable_bytes(std::span(words)).first(size_),
                   coherent);
        unsigned next = reg;
        for_each_lane(channels, [&](unsigned channel) {
            const u32 component = selector(channel) - first_component;
            u32& to = wave.vectors[next++][lane];
            if (component < 4 && widths_[component] != 0) {
                const unsigned start = starts_[component];
                to = decode(field(words[start / 32], start % 32, widths_[component]), component);
            } else {
                to = selector(channel) == one || component == alpha ? unit : 0;
            }
        });
    });
}

void TexelFormat::store(Wave& wave, const Addresses& to, unsigned channels, unsigned reg) const {
    for_each_lane(wave.exec(), [&](unsigned lane) {
        std::array<u32, 4> words = {};
        unsigned next = reg;
        unsigned written = 0; // if several channels name one component, the first counts
        for_each_lane(channels, [&](unsigned channel) {
            const u32 value = wave.vectors[next++][lane];
            const u32 component = selector(channel) - first_component;
            if (component >= 4 || widths_[component] == 0 || bit(written, component))
                return;
            written |= 1U << component;
            const unsigned start = starts_[component];
            words[start / 32] |= field(encode(value, component), 0, widths_[component])
                                 << start % 32;
        });
        write_bytes(wave, lane, to[lane], std::as_bytes(std::span(words)).first(size_));
    });
}

} // namespace mi210::shader
