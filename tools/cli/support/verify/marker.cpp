// SPDX-License-Identifier: MIT
#include "diagnosis.hpp"

#include <p2p/record.h>

#include <cstring>

namespace cli::verify {

namespace {

std::uint32_t word_at(View bytes, std::size_t at) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    return word;
}

std::string hex(std::uint32_t word) { return to_string(p2p::BusAddress{word}); }

Finding misplaced(std::size_t offset, const char* base) {
    return {.code = "marker_misplaced",
            .message = "the marker is misplaced: its value is at offset " + std::to_string(offset) +
                       " of " + base + ". Check the marker's address and its byte enables.",
            .offset = std::int64_t(offset)};
}

} // namespace

Finding diagnose_missing_marker(const Plan& plan, View image, View page, std::uint32_t wanted) {
    // Without any value, nothing can be told from the page's zeros.
    for (std::size_t at = 4; wanted != 0 && at + 4 <= page.size(); ++at) {
        const bool in_record = at >= P2P_RECORD_OFFSET - 3 &&
                               at < P2P_RECORD_OFFSET + P2P_RECORD_SLOTS * sizeof(p2p_record);
        if (!in_record && word_at(page, at) == wanted)
            return misplaced(at, "the marker's page");
    }
    const View buffer = image.subspan(plan.guard);
    if (word_at(buffer, plan.size) == wanted)
        return misplaced(plan.size, "the buffer");
    if (word_at(buffer, 0) == wanted && plan.expected && plan.size >= 4 &&
        word_at(*plan.expected, 0) != wanted)
        return misplaced(0, "the buffer");
    return {"no_marker", "no marker came: it did not become " + std::to_string(wanted) + "."};
}

Finding diagnose_marker_value(std::uint32_t before, std::uint32_t word, std::uint32_t limit) {
    const auto is_due = [&](std::uint32_t value) { return value - before - 1 < limit - before; };
    if (is_due(__builtin_bswap32(word)))
        return {"marker_swapped", "the marker is byte-swapped: it is " + hex(word) +
                                      " in place of " + hex(__builtin_bswap32(word)) +
                                      ". Write it little-endian."};
    for (const unsigned offset : {1, 2}) {
        if (before == 0 && word % (1U << 8 * offset) == 0 && is_due(word >> 8 * offset))
            return misplaced(offset, "the marker's page");
    }
    return {"wrong_marker",
            "the marker went from " + std::to_string(before) + " to " + std::to_string(word) +
                ", but it must count the frames on from GPUP2P_START, and not pass " +
                std::to_string(limit) + "."};
}

} // namespace cli::verify
