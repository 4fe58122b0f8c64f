// SPDX-License-Identifier: MIT
#include "mi210/shader/operands.hpp"

#include <pmmintrin.h>

#include <optional>

namespace mi210::shader {

namespace {

using Kind = Operand::Kind;

/// Returns the lane whose first source DPP gives to `lane`, if there is one.
std::optional<unsigned> dpp_source(unsigned control, unsigned lane) {
    const auto when = [](bool exists, unsigned from) {
        return exists ? std::optional(from) : std::nullopt;
    };
    const unsigned row = lane & ~15U;
    const unsigned within = lane & 15U;
    const unsigned amount = control & 15U;
    if (control < 0x100) // quad_perm
        return (lane & ~3U) + field(control, 2 * (lane & 3U), 2);
    switch (control & ~15U) {
    case 0x100: // row_shl
        return when(within + amount < 16, lane + amount);
    case 0x110: // row_shr
        return when(within >= amount, lane - amount);
    case 0x120: // row_ror
        return row + (within - amount) % 16;
    case 0x150: // row_newbcast
        return row + amount;
    default:
        break;
    }
    switch (control) {
    case 0x130: // wave_shl
        return when(lane + 1 < lane_count, lane + 1);
    case 0x134: // wave_rol
        return (lane + 1) % lane_count;
    case 0x138: // wave_shr
        return when(lane != 0, lane - 1);
    case 0x13C: // wave_ror
        return (lane - 1) % lane_count;
    case 0x140: // row_mirror
        return lane ^ 15U;
    case 0x141: // row_half_mirror
        return lane ^ 7U;
    case 0x142: // row_bcast:15
        return when(row != 0, row - 1);
    case 0x143: // row_bcast:31
        return when(lane >= 32, 31);
    default:
        throw std::runtime_error("the DPP control " + hex(control) + " is not known");
    }
}

template <Real T>
void scale_and_clamp(const Instruction& instruction, Values& results, u64 lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        const u64 bits = join(results.low[lane], sizeof(T) == 8 ? results.high[lane] : 0);
        const auto scaled = T(from_bits<T>(bits) * T(instruction.scale));
        results.set(lane, instruction.clamp ? clamp_to_unit(scaled) : scaled);
    });
}

void merge(Row& to, const Row& from, u64 lanes) {
    if (lanes == ~u64{0})
        to = from;
    else
        for_each_lane(lanes, [&](unsigned lane) { to[lane] = from[lane]; });
}

} // namespace

u64 operand_bits(const Wave& wave, const Operand& operand, Type type, unsigned lane) {
    if (operand.kind == Kind::real && type.width < 64) {
        const auto real = std::bit_cast<f64>(operand.value);
        return type.width == 16 && type.is_real ? bits_of(f16(real)) : bits_of(f32(real));
    }
    // A literal has 32 bits. For a double they are the upper ones.
    if (operand.kind == Kind::literal && type.width == 64 && operand.value <= UINT32_MAX)
        return type.is_real     ? operand.value << 32U
               : type.is_signed ? u64(i32(operand.value))
                                : operand.value;
    return wave.bits(operand, lane);
}

Lanes::Lanes(Wave& wave, const Instruction& instruction, unsigned first,
             std::span<const Type> types)
    : wave_(wave), instruction_(instruction), source_count_(unsigned(types.size())),
      active_(wave.exec()) {
    for (unsigned source = 0; source < source_count_; ++source) {
        const unsigned index = first + source;
        const Operand& operand = instruction[index < instruction.operand_count ? index : 0];
        fetch(source, operand, types[source]);
        if (source == 0 && instruction.dpp)
            shuffle(types[0]);
        modify(source, operand, types[source]);
    }
}

void Lanes::fetch(unsigned source, const Operand& operand, Type type) {
    if (operand.kind == Kind::vector) {
        low_[source] = wave_.vectors[operand.reg].data();
        high_[source] = wave_.vectors[operand.reg + 1].data();
        return;
    }
    Values& copy = copies_[source];
    low_[source] = copy.low.data();
    high_[source] = copy.high.data();
    const u64 bits = operand_bits(wave_, operand, type);
    if (type.width == 1) {
        for_rows([&](unsigned lane) { copy.low[lane] = u32(bits >> lane & 1U); });
        return;
    }
    copy.low.fill(u32(bits));
    if (type.width == 64)
        copy.high.fill(u32(bits >> 32U));
}

/// Returns the source as a copy that can be changed.
Values& Lanes::own(unsigned source, Type type) {
    Values& copy = copies_[source];
    if (low_[source] != copy.low.data()) {
        std::copy_n(low_[source], lane_count, copy.low.begin());
        if (type.width == 64)
            std::copy_n(high_[source], lane_count, copy.high.begin());
        low_[source] = copy.low.data();
        high_[source] = copy.high.data();
    }
    return copy;
}

void Lanes::modify(unsigned source, const Operand& operand, Type type) {
    const Part part =
        bit(instruction_.op_sel, source) ? Part{16, 16} : instruction_.source_parts[source];
    if (part.width != 32) {
        for (u32& word : own(source, type).low)
            word = operand.sign_extend ? u32(extract(i32(word), part.first, part.width))
                                       : extract(word, part.first, part.width);
    }
    if (operand.absolute || operand.negate) {
        const u32 sign = 1U << (type.width - 1) % 32;
        const u32 kept = operand.absolute ? ~sign : ~0U;
        const u32 flipped = operand.negate ? sign : 0;
        Values& copy = own(source, type);
        for (u32& word : type.width == 64 ? copy.high : copy.low)
            word = (word & kept) ^ flipped;
    }
}

void Lanes::shuffle(Type type) {
    const u64 encoding = instruction_.encoding;
    const bool zero_if_missing = bit(encoding, 51);
    const u64 enabled = active_;
    Values& values = own(0, type);
    const Values before = values;
    for_each_lane(enabled, [&](unsigned lane) {
        const std::optional<unsigned> from = dpp_source(field(encoding, 40, 9), lane);
        const bool found = from && bit(enabled, *from);
        values.low[lane] = found ? before.low[*from] : 0;
        values.high[lane] = found ? before.high[*from] : 0;
        const bool in_masks = bit(encoding, 60 + lane / 16) && bit(encoding, 56 + lane / 4 % 4);
        if (!in_masks || (!found && !zero_if_missing))
            active_ &= ~(u64{1} << lane);
    });
}

void Lanes::write(Values& results, Type type, bool keeps_other_half) const {
    if (type.is_real && (instruction_.clamp || instruction_.scale != 1)) {
        (type.width == 16   ? scale_and_clamp<f16>
         : type.width == 32 ? scale_and_clamp<f32>
                            : scale_and_clamp<f64>)(instruction_, results, active_);
    }
    Row& to = wave_.vectors[instruction_[0].reg];
    const bool to_high_half = bit(instruction_.op_sel, source_count_);
    const bool to_half = to_high_half || keeps_other_half;
    const Part part = to_half ? Part{to_high_half ? 16U : 0U, 16} : instruction_.destination_part;
    if (part.width != 32) {
        const Unused unused = to_half ? Unused::preserve : instruction_.unused;
        const u32 others = ~(((1U << part.width) - 1) << part.first);
        for_each_lane(active_, [&](unsigned lane) {
            u32& word = results.low[lane];
            word = unused == Unused::sign_extend ? u32(extract(i32(word), 0, part.width))
                                                 : extract(word, 0, part.width);
            word = word << part.first | (unused == Unused::preserve ? to[lane] & others : 0);
        });
    }
    merge(to, results.low, active_);
    if (type.width == 64)
        merge(wave_.vectors[instruction_[0].reg + 1], results.high, active_);
}

void Lanes::write_mask(unsigned operand, const Row& flags) const {
    u64 mask = 0;
    for (unsigned lane = 0; lane < lane_count; lane += 4) {
        if (field(active_, lane, 4) == 0)
            continue;
        const __m128i four = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&flags[lane]));
        const __m128i clear = _mm_cmpeq_epi32(four, _mm_setzero_si128());
        mask |= u64(_mm_movemask_ps(_mm_castsi128_ps(clear)) ^ 15) << lane;
    }
    wave_.set_pair(instruction_[operand].reg, mask & active_);
}

RealMode::RealMode(const Wave& wave, Type type) {
    const bool single = type.width == 32;
    const u32 rounding = field(wave.mode, single ? mode::round_single : mode::round_other, 2);
    const u32 denormals =
        field(wave.mode, single ? mode::denormal_single : mode::denormal_other, 2);
    constexpr u32 keep_all = 3;
    if (rounding == 0 && denormals == keep_all)
        return;
    constexpr std::array<unsigned, 4> roundings = {_MM_ROUND_NEAREST, _MM_ROUND_UP, _MM_ROUND_DOWN,
                                                   _MM_ROUND_TOWARD_ZERO};
    saved_ = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK | roundings[rounding] |
               (bit(denormals, 0) ? 0 : _MM_DENORMALS_ZERO_ON) |
               (bit(denormals, 1) ? 0 : _MM_FLUSH_ZERO_ON));
}

RealMode::~RealMode() {
    if (saved_ != 0)
        _mm_setcsr(saved_);
}

} // namespace mi210::shader
