// SPDX-License-Identifier: MIT
// Image loads and stores, without samplers or mipmaps. Only kernels can reach a tiled image, so the
// model lays every image out in rows, whatever its descriptor says.
#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/texels.hpp"

namespace mi210::shader {

namespace {

/// The operands are the data, the coordinates and the descriptor.
class Image {
public:
    Image(const Wave& wave, const Instruction& instruction)
        : wave_(wave), coordinates_(instruction[1].reg),
          descriptor_(std::span(wave.scalars).subspan(instruction[2].reg, 8)),
          type_(field(descriptor_[3], 28, 4)) {
        if (type_ < line || type_ == cube || type_ > plane_array)
            throw std::runtime_error("the model does not have the image type " +
                                     std::to_string(type_));
    }

    [[nodiscard]] TexelFormat format() const {
        return {field(descriptor_[1], 20, 6), field(descriptor_[1], 26, 4),
                field(descriptor_[3], 0, 12)};
    }

    /// Returns the size for each coordinate that the image has, and 1 for the others.
    [[nodiscard]] std::array<u32, 3> extent() const {
        const u32 width = field(descriptor_[2], 0, 14) + 1;
        const u32 height = field(descriptor_[2], 14, 14) + 1;
        const u32 depth = field(descriptor_[4], 0, 13) + 1;
        return {width,
                type_ == line         ? 1
                : type_ == line_array ? depth
                                      : height,
                dimensions() == 3 ? depth : 1};
    }

    [[nodiscard]] Addresses addresses(unsigned texel_size) const {
        const u64 base = (pair(descriptor_, 0) << 8U) & address_bits;
        const std::array<u32, 3> size = extent();
        const u64 pitch = std::max(field(descriptor_[4], 13, 16) + 1, size[0]);
        Addresses addresses;
        for_each_lane(wave_.exec(), [&](unsigned lane) {
            std::array<u64, 3> at = {};
            for (unsigned axis = 0; axis < dimensions(); ++axis)
                at[axis] = wave_.vectors[coordinates_ + axis][lane];
            const bool inside = at[0] < size[0] && at[1] < size[1] && at[2] < size[2];
            const u64 texel = (at[2] * size[1] + at[1]) * pitch + at[0];
            addresses[lane] = inside ? base + texel * texel_size : out_of_range;
        });
        return addresses;
    }

private:
    enum Type : u32 { line = 8, plane, volume, cube, line_array, plane_array };

    [[nodiscard]] unsigned dimensions() const {
        return type_ == line ? 1 : type_ == plane || type_ == line_array ? 2 : 3;
    }

    const Wave& wave_;
    unsigned coordinates_;
    Words descriptor_;
    u32 type_;
};

void load_image(Wave& w, const Instruction& i) {
    const Image image(w, i);
    const TexelFormat format = image.format();
    format.load(w, image.addresses(format.size()), i.dmask, i[0].reg, i.glc);
}

void store_image(Wave& w, const Instruction& i) {
    const Image image(w, i);
    const TexelFormat format = image.format();
    format.store(w, image.addresses(format.size()), i.dmask, i[0].reg);
}

/// The fourth channel is the number of mipmap levels.
void get_size(Wave& w, const Instruction& i) {
    const std::array<u32, 3> size = Image(w, i).extent();
    unsigned reg = i[0].reg;
    for_each_lane(i.dmask, [&](unsigned channel) {
        Row& to = w.vectors[reg++];
        for_each_lane(w.exec(), [&](unsigned lane) { to[lane] = channel < 3 ? size[channel] : 1; });
    });
}

} // namespace

void add_image(Opcodes& opcodes) {
    opcodes["image_load"] = opcodes["image_load_mip"] = load_image;
    opcodes["image_store"] = opcodes["image_store_mip"] = store_image;
    opcodes["image_get_resinfo"] = get_size;
}

} // namespace mi210::shader
