// SPDX-License-Identifier: MIT
// Flat, global and scratch instructions, which take addresses from registers.
#include "mi210/shader/access.hpp"
#include "mi210/shader/opcodes.hpp"

namespace mi210::shader {

namespace {

enum class Segment { flat, global, scratch };

/// Global and scratch instructions end with a scalar base, which is 0 if it is `off`.
Addresses addresses_of(const Wave& w, const Instruction& i, Segment segment, const Operand& own) {
    const u64 base =
        u64(i.offset) + (segment == Segment::flat ? 0 : w.bits(i[i.operand_count - 1]));
    Addresses addresses;
    for_each_lane(w.exec(), [&](unsigned lane) {
        const u64 sum = base + w.bits(own, lane);
        addresses[lane] = segment == Segment::scratch ? scratch_aperture + u32(sum) : sum;
    });
    return addresses;
}

void add_segment(Opcodes& opcodes, const std::string& prefix, Segment segment) {
    for (const Transfer& transfer : all_loads()) {
        opcodes[prefix + transfer.name] = [&transfer, segment](Wave& w, const Instruction& i) {
            load(w, addresses_of(w, i, segment, i[1]), transfer, i[0].reg, i.glc);
        };
    }
    for (const Transfer& transfer : all_stores()) {
        opcodes[prefix + transfer.name] = [&transfer, segment](Wave& w, const Instruction& i) {
            store(w, addresses_of(w, i, segment, i[0]), transfer, i[1].reg);
        };
    }
    for (const Atomic& atomic : all_atomics()) {
        // With `glc`, an atomic returns the old value in an extra first operand.
        opcodes[prefix + atomic.name] = [&atomic, segment](Wave& w, const Instruction& i) {
            const unsigned first = i.glc ? 1 : 0;
            const unsigned data = i[first + 1].reg;
            update(w, addresses_of(w, i, segment, i[first]), atomic, data, data + atomic.size / 4,
                   i.glc ? &i[0] : nullptr);
        };
    }
}

} // namespace

void add_flat(Opcodes& opcodes) {
    add_segment(opcodes, "flat_", Segment::flat);
    add_segment(opcodes, "global_", Segment::global);
    add_segment(opcodes, "scratch_", Segment::scratch);
}

} // namespace mi210::shader
