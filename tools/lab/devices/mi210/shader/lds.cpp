// SPDX-License-Identifier: MIT
// Instructions on the local data share, which is OpenCL's local memory and HIP's shared memory.
#include "mi210/shader/access.hpp"
#include "mi210/shader/opcodes.hpp"

namespace mi210::shader {

namespace {

Addresses addresses_of(const Wave& wave, const Operand& own, u64 offset) {
    Addresses addresses;
    for_each_lane(wave.exec(), [&](unsigned lane) {
        addresses[lane] = lds_aperture + u32(wave.vectors[own.reg][lane] + offset);
    });
    return addresses;
}

/// The instructions that access two places have a byte for each offset, in units of `step`.
std::array<Addresses, 2> both_addresses(const Wave& w, const Instruction& i, const Operand& own,
                                        u64 step) {
    return {addresses_of(w, own, field(i.encoding, 0, 8) * step),
            addresses_of(w, own, field(i.encoding, 8, 8) * step)};
}

void add_pairs(Opcodes& opcodes, const std::string& form, unsigned size, unsigned step) {
    const Transfer each = {.size = size};
    const std::string name = form + "_b" + std::to_string(8 * size);
    opcodes["ds_read" + name] = [each, step](Wave& w, const Instruction& i) {
        const auto [first, second] = both_addresses(w, i, i[1], step);
        load(w, first, each, i[0].reg, false);
        load(w, second, each, i[0].reg + each.size / 4, false);
    };
    opcodes["ds_write" + name] = [each, step](Wave& w, const Instruction& i) {
        const auto [first, second] = both_addresses(w, i, i[0], step);
        store(w, first, each, i[1].reg);
        store(w, second, each, i[2].reg);
    };
}

/// Unlike in other families, the value to compare with comes before the one to store.
Semantics atomic_on_lds(const Atomic& atomic, bool returns) {
    return [&atomic, returns](Wave& w, const Instruction& i) {
        const unsigned first = returns ? 1 : 0;
        update(w, addresses_of(w, i[first], u64(i.offset)), atomic,
               i[first + (atomic.has_second ? 2 : 1)].reg, i[first + 1].reg,
               returns ? &i[0] : nullptr);
    };
}

} // namespace

void add_lds(Opcodes& opcodes) {
    const std::string prefix = "ds_";
    for (const Transfer& transfer : all_loads()) {
        opcodes[prefix + transfer.lds_name] = [&transfer](Wave& w, const Instruction& i) {
            load(w, addresses_of(w, i[1], u64(i.offset)), transfer, i[0].reg, false);
        };
    }
    for (const Transfer& transfer : all_stores()) {
        opcodes[prefix + transfer.lds_name] = [&transfer](Wave& w, const Instruction& i) {
            store(w, addresses_of(w, i[0], u64(i.offset)), transfer, i[1].reg);
        };
    }
    for (const unsigned size : {4, 8}) {
        add_pairs(opcodes, "2", size, size);
        add_pairs(opcodes, "2st64", size, 64 * size);
    }
    for (const Atomic& atomic : all_atomics()) {
        opcodes[prefix + atomic.lds_name + "_" + atomic.lds_type] = atomic_on_lds(atomic, false);
        opcodes[prefix + atomic.lds_name + "_rtn_" + atomic.lds_type] = atomic_on_lds(atomic, true);
    }
    opcodes["ds_nop"] = +[](Wave&, const Instruction&) {};
}

} // namespace mi210::shader
