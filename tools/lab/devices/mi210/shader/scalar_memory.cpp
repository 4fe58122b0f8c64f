// SPDX-License-Identifier: MIT
// Scalar loads, and the instructions that act on the caches.
#include "mi210/shader/opcodes.hpp"
#include "mi210/shader/wave.hpp"

#include <algorithm>

namespace mi210::shader {

namespace {

u64 offset_of(const Wave& w, const Instruction& i) { return w.bits(i[2]) + u64(i.offset); }

/// Loads the first `words` of the destination, and clears the rest.
void load(Wave& w, const Instruction& i, u64 address, u64 words) {
    const std::span registers = std::span(w.scalars).subspan(i[0].reg, i[0].count);
    const std::span bytes = std::as_writable_bytes(registers.first(words));
    if (i.glc)
        w.caches().load_coherent(w.unit, Path::scalar, address & ~u64{3}, bytes);
    else
        w.caches().load(w.unit, Path::scalar, address & ~u64{3}, bytes);
    std::ranges::fill(registers.subspan(words), 0);
}

void load_from_address(Wave& w, const Instruction& i) {
    load(w, i, w.bits(i[1]) + offset_of(w, i), i[0].count);
}

void load_from_buffer(Wave& w, const Instruction& i) {
    const u64 first_half = w.pair(i[1].reg);
    const u64 size = u64{w.scalars[i[1].reg + 2]} * std::max(field(first_half, 48, 14), 1U);
    const u64 offset = offset_of(w, i);
    const u64 words = (size - std::min(size, offset)) / sizeof(u32);
    load(w, i, (first_half & address_bits) + offset, std::min<u64>(words, i[0].count));
}

} // namespace

void add_scalar_memory(Opcodes& opcodes) {
    for (const std::string size : {"", "x2", "x4", "x8", "x16"}) {
        opcodes["s_load_dword" + size] = load_from_address;
        opcodes["s_buffer_load_dword" + size] = load_from_buffer;
    }
    opcodes["s_dcache_inv"] = opcodes["s_dcache_inv_vol"] =
        +[](Wave& w, const Instruction&) { w.caches().invalidate(w.unit, Path::scalar); };
    // The model has no scalar stores, so that cache is never dirty.
    opcodes["s_dcache_wb"] = opcodes["s_dcache_wb_vol"] = +[](Wave&, const Instruction&) {};
    opcodes["buffer_wbinvl1"] = opcodes["buffer_wbinvl1_vol"] =
        +[](Wave& w, const Instruction&) { w.caches().invalidate(w.unit, Path::vector); };
    opcodes["buffer_wbl2"] = +[](Wave& w, const Instruction&) { w.caches().write_back(); };
    opcodes["buffer_invl2"] =
        +[](Wave& w, const Instruction&) { w.caches().invalidate_noncoherent(); };
}

} // namespace mi210::shader
