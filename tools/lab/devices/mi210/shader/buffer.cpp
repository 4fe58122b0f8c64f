// SPDX-License-Identifier: MIT
// Buffer instructions, which reach memory through a descriptor that also limits the range.
#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/texels.hpp"

namespace mi210::shader {

namespace {

/// The operands are the data, the lanes' indices and offsets, the descriptor and a scalar offset.
class Buffer {
public:
    Buffer(const Wave& wave, const Instruction& instruction)
        : wave_(wave), instruction_(instruction),
          descriptor_(std::span(wave.scalars).subspan(instruction[2].reg, 4)) {}

    /// Returns the addresses of `size` bytes that start `skipped` bytes into each lane's access.
    [[nodiscard]] Addresses addresses(unsigned size, unsigned skipped = 0) const {
        const Instruction& i = instruction_;
        const u64 base = (pair(descriptor_, 0) & address_bits) + u32(wave_.bits(i[3]));
        const u64 stride = field(descriptor_[1], 16, 14);
        const u64 records = descriptor_[2];
        const bool swizzled = bit(descriptor_[1], 31);
        const bool adds_lane = bit(descriptor_[3], 23);
        const bool is_scratch = swizzled && base - scratch_buffer < aperture_size;
        if (swizzled && !is_scratch)
            throw std::runtime_error("the model has swizzled buffers only for scratch memory");

        Addresses addresses;
        for_each_lane(wave_.exec(), [&](unsigned lane) {
            const auto own = [&](unsigned index) { return wave_.vectors[i[1].reg + index][lane]; };
            const u64 index = u64{i.idxen ? own(0) : 0} + (adds_lane ? lane : 0);
            const u32 offset = (i.offen ? own(i.idxen ? 1 : 0) : 0) + u32(i.offset) + skipped;
            const bool in_range =
                stride != 0 && i.idxen ? index < records : u64{offset} + size <= records;
            // The scalar part of a scratch address counts the bytes of all lanes.
            if (is_scratch)
                addresses[lane] = scratch_aperture + u32(u32(base) / lane_count + offset);
            else
                addresses[lane] = in_range ? base + index * stride + offset : out_of_range;
        });
        return addresses;
    }

    /// A `tbuffer` instruction has the format in its encoding, and never reorders the channels.
    [[nodiscard]] TexelFormat format(bool in_encoding) const {
        if (in_encoding)
            return {field(instruction_.encoding, 19, 4), field(instruction_.encoding, 23, 3),
                    07654};
        return {field(descriptor_[3], 15, 4), field(descriptor_[3], 12, 3),
                field(descriptor_[3], 0, 12)};
    }

private:
    const Wave& wave_;
    const Instruction& instruction_;
    Words descriptor_;
};

/// Calls `move(addresses, part, reg)` for each word, because each has a range check of its own.
template <typename Move>
void by_words(const Wave& w, const Instruction& i, const Transfer& transfer, Move move) {
    Transfer part = transfer;
    part.size = std::min(transfer.size, 4U);
    // A load may overwrite the registers of its address.
    std::array<Addresses, 4> addresses;
    for (unsigned word = 0; 4 * word < transfer.size; ++word)
        addresses[word] = Buffer(w, i).addresses(part.size, 4 * word);
    for (unsigned word = 0; 4 * word < transfer.size; ++word)
        move(addresses[word], part, i[0].reg + word);
}

void add_formatted(Opcodes& opcodes, const std::string& prefix, bool in_encoding) {
    const std::string loads = prefix + "load_format_";
    const std::string stores = prefix + "store_format_";
    for (unsigned count = 1; count <= 4; ++count) {
        const std::string name("xyzw", count);
        const unsigned channels = (1U << count) - 1;
        opcodes[loads + name] = [=](Wave& w, const Instruction& i) {
            const Buffer buffer(w, i);
            const TexelFormat format = buffer.format(in_encoding);
            format.load(w, buffer.addresses(format.size()), channels, i[0].reg, i.glc);
        };
        opcodes[stores + name] = [=](Wave& w, const Instruction& i) {
            const Buffer buffer(w, i);
            const TexelFormat format = buffer.format(in_encoding);
            format.store(w, buffer.addresses(format.size()), channels, i[0].reg);
        };
    }
}

} // namespace

void add_buffer(Opcodes& opcodes) {
    const std::string prefix = "buffer_";
    for (const Transfer& transfer : all_loads()) {
        opcodes[prefix + transfer.name] = [&transfer](Wave& w, const Instruction& i) {
            by_words(w, i, transfer, [&](const Addresses& at, const Transfer& part, unsigned reg) {
                load(w, at, part, reg, i.glc);
            });
        };
    }
    for (const Transfer& transfer : all_stores()) {
        opcodes[prefix + transfer.name] = [&transfer](Wave& w, const Instruction& i) {
            by_words(w, i, transfer, [&](const Addresses& at, const Transfer& part, unsigned reg) {
                store(w, at, part, reg);
            });
        };
    }
    for (const Atomic& atomic : all_atomics()) {
        opcodes[prefix + atomic.name] = [&atomic](Wave& w, const Instruction& i) {
            update(w, Buffer(w, i).addresses(atomic.size), atomic, i[0].reg,
                   i[0].reg + atomic.size / 4, i.glc ? &i[0] : nullptr);
        };
    }
    add_formatted(opcodes, prefix, false);
    add_formatted(opcodes, "tbuffer_", true);
}

} // namespace mi210::shader
