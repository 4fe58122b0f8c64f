// SPDX-License-Identifier: MIT
#include "mi210/shader/access.hpp"

#include "mi210/shader/numbers.hpp"

#include <cstring>

namespace mi210::shader {

namespace {

using Half = Transfer::Half;

constexpr unsigned longest_transfer = 16;
/// The bytes of all lanes, side by side.
using Staging = std::array<std::byte, lane_count * longest_transfer>;

bool is_in(u64 aperture, u64 address) { return address - aperture < aperture_size; }

bool is_global(u64 address) {
    return !is_in(lds_aperture, address) && !is_in(scratch_aperture, address) &&
           address != out_of_range;
}

/// Returns the bytes at an address that is not global, or null if they are out of range. As on the
/// GPU, that is no error for LDS, and rocFFT relies on it.
std::byte* own_bytes(Wave& wave, unsigned lane, u64 address, u64 size) {
    const u64 offset = address % aperture_size;
    if (!is_in(scratch_aperture, address))
        return address != out_of_range && offset + size <= wave.lds.size() ? &wave.lds[offset]
                                                                           : nullptr;
    if (offset + size > wave.scratch_size)
        throw std::runtime_error("the offset " + hex(offset) + " is beyond the work-item's " +
                                 std::to_string(wave.scratch_size) + " bytes of private memory");
    return &wave.scratch[lane * wave.scratch_size + offset];
}

/// Calls `each(lane, bytes)` for each run of active lanes whose accesses follow each other.
template <typename Each>
void for_each_run(u64 lanes, const Addresses& at, Staging& staging, unsigned size, Each each) {
    while (lanes != 0) {
        const auto first = unsigned(std::countr_zero(lanes));
        const bool joins = is_global(at[first]);
        unsigned end = first + 1;
        while (joins && end < lane_count && bit(lanes, end) && at[end] == at[end - 1] + size)
            ++end;
        each(first, std::span(staging).subspan(first * size, (end - first) * size));
        lanes = end == lane_count ? 0 : lanes >> end << end;
    }
}

template <typename T>
T staged(const Staging& staging, unsigned offset) {
    T value;
    std::memcpy(&value, &staging[offset], sizeof value);
    return value;
}

} // namespace

std::span<const Transfer> all_loads() {
    static constexpr Transfer loads[] = {
        {"load_ubyte", "read_u8", 1},
        {"load_sbyte", "read_i8", 1, true},
        {"load_ushort", "read_u16", 2},
        {"load_sshort", "read_i16", 2, true},
        {"load_dword", "read_b32", 4},
        {"load_dwordx2", "read_b64", 8},
        {"load_dwordx3", "read_b96", 12},
        {"load_dwordx4", "read_b128", 16},
        {"load_ubyte_d16", "read_u8_d16", 1, false, Half::low},
        {"load_ubyte_d16_hi", "read_u8_d16_hi", 1, false, Half::high},
        {"load_sbyte_d16", "read_i8_d16", 1, true, Half::low},
        {"load_sbyte_d16_hi", "read_i8_d16_hi", 1, true, Half::high},
        {"load_short_d16", "read_u16_d16", 2, false, Half::low},
        {"load_short_d16_hi", "read_u16_d16_hi", 2, false, Half::high}};
    return loads;
}

std::span<const Transfer> all_stores() {
    static constexpr Transfer stores[] = {
        {"store_byte", "write_b8", 1},
        {"store_short", "write_b16", 2},
        {"store_dword", "write_b32", 4},
        {"store_dwordx2", "write_b64", 8},
        {"store_dwordx3", "write_b96", 12},
        {"store_dwordx4", "write_b128", 16},
        {"store_byte_d16_hi", "write_b8_d16_hi", 1, false, Half::high},
        {"store_short_d16_hi", "write_b16_d16_hi", 2, false, Half::high}};
    return stores;
}

void read_bytes(Wave& wave, unsigned lane, u64 address, std::span<std::byte> to, bool coherent) {
    if (is_global(address) && coherent)
        wave.caches().load_coherent(wave.unit, Path::vector, address, to);
    else if (is_global(address))
        wave.caches().load(wave.unit, Path::vector, address, to);
    else if (const std::byte* bytes = own_bytes(wave, lane, address, to.size()))
        std::memcpy(to.data(), bytes, to.size());
    else
        std::ranges::fill(to, std::byte{0});
}

void write_bytes(Wave& wave, unsigned lane, u64 address, std::span<const std::byte> from) {
    if (is_global(address))
        wave.caches().store(wave.unit, address, from);
    else if (std::byte* bytes = own_bytes(wave, lane, address, from.size()))
        std::memcpy(bytes, from.data(), from.size());
}

void load(Wave& wave, const Addresses& from, const Transfer& transfer, unsigned reg,
          bool coherent) {
    const unsigned size = transfer.size;
    Staging staging;
    for_each_run(wave.exec(), from, staging, size, [&](unsigned lane, std::span<std::byte> to) {
        read_bytes(wave, lane, from[lane], to, coherent);
    });
    for (unsigned word = 0; word < size / sizeof(u32); ++word) {
        for_each_lane(wave.exec(), [&](unsigned lane) {
            wave.vectors[reg + word][lane] = staged<u32>(staging, lane * size + 4 * word);
        });
    }
    if (size >= sizeof(u32))
        return;
    for_each_lane(wave.exec(), [&](unsigned lane) {
        u32 value = size == 1 ? staged<u8>(staging, lane) : staged<u16>(staging, 2 * lane);
        if (transfer.is_signed)
            value = u32(extract(i32(value), 0, 8 * size));
        u32& to = wave.vectors[reg][lane];
        to = transfer.half == Half::low    ? (to & 0xFFFF'0000) | u16(value)
             : transfer.half == Half::high ? u16(to) | value << 16U
                                           : value;
    });
}

void store(Wave& wave, const Addresses& to, const Transfer& transfer, unsigned reg) {
    const unsigned size = transfer.size;
    Staging staging;
    // A short value spills into the next lanes' places, which those lanes then overwrite.
    for_each_lane(wave.exec(), [&](unsigned lane) {
        for (unsigned done = 0; done < size; done += sizeof(u32)) {
            const u32 word =
                wave.vectors[reg + done / 4][lane] >> (transfer.half == Half::high ? 16U : 0U);
            std::memcpy(&staging[lane * size + done], &word, sizeof word);
        }
    });
    for_each_run(wave.exec(), to, staging, size, [&](unsigned lane, std::span<std::byte> from) {
        write_bytes(wave, lane, to[lane], from);
    });
}

void update(Wave& wave, const Addresses& at, const Atomic& atomic, unsigned data, unsigned second,
            const Operand* result) {
    const unsigned words = atomic.size / sizeof(u32);
    for_each_lane(wave.exec(), [&](unsigned lane) {
        const auto value_of = [&](unsigned reg) {
            return wave.bits({.kind = Operand::Kind::vector, .reg = reg, .count = words}, lane);
        };
        const auto change = [&](u64 old) {
            return atomic.apply(old, value_of(data), value_of(second));
        };
        u64 old = 0;
        if (is_global(at[lane])) {
            old = wave.caches().update(wave.unit, at[lane], atomic.size, std::cref(change));
        } else if (std::byte* bytes = own_bytes(wave, lane, at[lane], atomic.size)) {
            std::memcpy(&old, bytes, atomic.size);
            const u64 value = change(old);
            std::memcpy(bytes, &value, atomic.size);
        }
        for (unsigned word = 0; result != nullptr && word < words; ++word)
            wave.vectors[result->reg + word][lane] = u32(old >> 32 * word);
    });
}

} // namespace mi210::shader
