// SPDX-License-Identifier: MIT
// Tries each known fault of a data path on the bytes, and names the first that explains them.
#include "diagnosis.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <random>

namespace cli::verify {

namespace {

using std::size_t;
using std::to_string;

std::string in_bytes(size_t count) { return to_string(count) + (count == 1 ? " byte" : " bytes"); }

std::string hex(View bytes) {
    std::string text;
    for (const std::byte byte : bytes.first(std::min<size_t>(bytes.size(), 8))) {
        char digits[4];
        std::snprintf(digits, sizeof digits, " %02x", unsigned(byte));
        text += digits;
    }
    return text;
}

/// Returns the length of `got` up to its last byte that is not poison.
size_t extent(View got, View poison) {
    return std::mismatch(got.rbegin(), got.rend(), poison.rbegin()).first.base() - got.begin();
}

size_t first_difference(View a, View b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

/// The buffer's part of an image.
struct Data {
    View got;
    View poison;
    View expected;

    /// Returns whether each written byte is the expected one at `source(offset)`. An offset that
    /// has no such source is not compared, but most of them must have one.
    template <typename Source>
    [[nodiscard]] bool comes_from(Source source) const {
        size_t written = 0;
        size_t compared = 0;
        for (size_t at = 0; at < got.size(); ++at) {
            if (got[at] == poison[at])
                continue;
            ++written;
            if (source(at) >= expected.size())
                continue;
            if (got[at] != expected[source(at)])
                return false;
            ++compared;
        }
        return compared >= 2 && 2 * compared >= written;
    }

    /// Returns how much later than expected the bytes at `at` have come, by their nearest match.
    [[nodiscard]] std::optional<std::int64_t> delay_at(size_t at) const {
        const View sample = got.subspan(at, std::min<size_t>(got.size() - at, 16));
        if (sample.size() < 4 || std::ranges::count(sample, sample[0]) == std::ssize(sample))
            return std::nullopt;
        const auto matches = [&](size_t from) {
            return from < expected.size() && sample.size() <= expected.size() - from &&
                   std::equal(sample.begin(), sample.end(), &expected[from]);
        };
        for (size_t distance = 0; distance < expected.size(); ++distance) {
            if (matches(at - distance))
                return std::int64_t(distance);
            if (matches(at + distance))
                return -std::int64_t(distance);
        }
        return std::nullopt;
    }

    /// Returns whether the `length` bytes at `at` are a copy of right ones just before them.
    [[nodiscard]] bool repeats(size_t at, size_t length) const {
        return length <= at && length <= got.size() - at &&
               std::equal(&got[at], &got[at] + length, &expected[at - length]) &&
               std::equal(&got[at], &got[at] + length, &got[at - length]);
    }
};

std::optional<Finding> find_swap(const Data& data) {
    for (size_t mask = 1; mask < 64; ++mask) {
        if (!data.comes_from([&](size_t at) { return at ^ mask; }))
            continue;
        const size_t unit = size_t{1} << std::countr_zero(mask);
        const size_t group = std::bit_ceil(mask + 1);
        const std::string units = unit == 1 ? "bytes" : to_string(8 * unit) + "-bit words";
        return Finding{.code = unit == 1 ? "bytes_swapped" : "words_swapped",
                       .message = "the " + units + " in each " + to_string(8 * group) +
                                  " bits are " +
                                  (mask == group - unit ? "in reverse order" : "swapped") +
                                  ": the byte for offset 0 is at offset " + to_string(mask) +
                                  ". The lowest byte lane must carry the lowest address.",
                       .bytes = group};
    }
    return std::nullopt;
}

Finding repeated(size_t at, size_t length) {
    return {.code = "repeated",
            .message = "the " + in_bytes(length) + " at offset " + to_string(at - length) +
                       " were repeated at offset " + to_string(at) +
                       ". Check that the source advances whenever valid and ready are both high.",
            .offset = std::int64_t(at),
            .bytes = length};
}

Finding shifted(size_t at, std::int64_t delay) {
    const auto length = size_t(std::abs(delay));
    const std::string cause = delay > 0 ? "Check for stale data in a FIFO"
                                        : "Check that no beat is taken while the bus is not ready";
    return {.code = "shifted",
            .message = "from offset " + to_string(at) + " on, the data is shifted by " +
                       in_bytes(length) + " toward " + (delay > 0 ? "higher" : "lower") +
                       " addresses. " + cause + (at == 0 ? ", and check the start address." : "."),
            .offset = std::int64_t(at),
            .bytes = length};
}

/// `wrong` is the offset of the first wrong byte.
std::optional<Finding> find_slip(const Data& data, size_t wrong) {
    const std::optional<std::int64_t> delay = data.delay_at(wrong);
    // In a pattern that has a period, a loss also looks like a longer repetition.
    const size_t word = wrong - wrong % 4;
    const size_t longest = delay && *delay < 0 ? std::min(word, size_t(-*delay)) : word;
    for (size_t length = 4; length <= longest; length += 4) {
        if (data.repeats(word, length) &&
            std::count(&data.got[word], &data.got[word] + length, data.got[word]) != long(length))
            return repeated(word, length);
    }

    const std::optional<std::int64_t> all = data.delay_at(extent(data.got, data.poison) / 2);
    if (all && *all != 0 && data.comes_from([&](size_t at) { return at - *all; }))
        return shifted(0, *all);
    if (!delay)
        return std::nullopt;
    return *delay > 0 && data.repeats(wrong, *delay) ? repeated(wrong, *delay)
                                                     : shifted(wrong, *delay);
}

std::optional<Finding> find_wrong_data(const Data& data) {
    size_t count = 0;
    size_t first = 0;
    for (size_t at = data.got.size(); at-- != 0;) {
        if (data.got[at] != data.expected[at] && data.got[at] != data.poison[at]) {
            ++count;
            first = at;
        }
    }
    if (count == 0)
        return std::nullopt;
    // The first wrong byte may equal the poison by chance.
    if (const size_t earlier = first_difference(data.got, data.expected);
        earlier + 4 >= first && earlier != 0)
        first = earlier;
    if (auto finding = find_swap(data))
        return finding;
    if (auto finding = find_slip(data, first))
        return finding;
    return Finding{.code = "wrong_data",
                   .message = in_bytes(count) + " of " + to_string(data.got.size()) +
                              " are wrong. At offset " + to_string(first) + " the card wrote" +
                              hex(data.got.subspan(first)) + " in place of" +
                              hex(data.expected.subspan(first)) + ".",
                   .offset = std::int64_t(first),
                   .bytes = count};
}

/// Reports runs of poison. Unless the data is known to be right, a few bytes may equal the poison
/// by chance, and so a run must have some length to count.
void find_unwritten(const Data& data, bool exact, Findings& findings) {
    const size_t size = data.got.size();
    const size_t end = extent(data.got, data.poison);
    size_t missing = 0;
    size_t first = 0;
    for (size_t at = 0, run = 0; at < end; at += run + 1) {
        run = first_difference(data.got.subspan(at), data.poison.subspan(at));
        if (run >= (exact ? 1 : at == 0 ? 4 : 8)) {
            first = missing == 0 ? at : first;
            missing += run;
        }
    }
    if (size - end >= (exact ? 1 : 4))
        findings.push_back({.code = "short",
                            .message = "the transfer is short by " + in_bytes(size - end) +
                                       ": it ends after " + to_string(end) + " of " +
                                       to_string(size) +
                                       ". Check the length, and that the last burst is flushed.",
                            .offset = std::int64_t(end),
                            .bytes = size - end});
    if (missing != 0)
        findings.push_back({.code = "gaps",
                            .message = "the transfer left out " + in_bytes(missing) +
                                       ", the first at offset " + to_string(first) +
                                       ". Check the byte enables and the address's increment.",
                            .offset = std::int64_t(first),
                            .bytes = missing});
}

void find_stray_writes(const Plan& plan, View image, Findings& findings) {
    const auto at_least = [](bool unbounded) { return unbounded ? "at least " : ""; };
    if (const size_t length = written_part(plan, image).size(); length > plan.size)
        findings.push_back({.code = "overrun",
                            .message = std::string("the card overran the buffer by ") +
                                       at_least(plan.guard + length == image.size()) +
                                       in_bytes(length - plan.size) +
                                       ". Check the length, and the last beat's byte enables.",
                            .offset = std::int64_t(plan.size),
                            .bytes = length - plan.size});
    if (const size_t first = first_difference(image, plan.poison); first < plan.guard)
        findings.push_back({.code = "underrun",
                            .message = std::string("the card began ") + at_least(first == 0) +
                                       in_bytes(plan.guard - first) +
                                       " before the buffer. Check the address's low bits.",
                            .offset = -std::int64_t(plan.guard - first),
                            .bytes = plan.guard - first});
}

} // namespace

Plan::Plan(size_t guard_size, size_t buffer_size, std::optional<Bytes> data, unsigned seed)
    : guard(guard_size), size(data ? data->size() : buffer_size), expected(std::move(data)),
      poison(buffer_size + 2 * guard) {
    std::mt19937_64 random(seed);
    std::uint64_t bits = 0;
    for (size_t at = 0; at < poison.size(); ++at, bits >>= 8U) {
        bits = at % 8 == 0 ? random() : bits;
        poison[at] = std::byte(std::clamp<std::uint64_t>(bits & 0xFFU, 2, 0xFD));
    }
    for (size_t at = 0; expected && at < size; ++at) {
        if (poison[guard + at] == (*expected)[at])
            poison[guard + at] ^= std::byte{1};
    }
}

View written_part(const Plan& plan, View image) {
    const size_t end = std::max(extent(image, plan.poison), plan.guard + plan.size);
    return image.first(end).subspan(plan.guard);
}

Findings diagnose_data(const Plan& plan, View image) {
    if (std::ranges::equal(image, plan.poison))
        return {{"nothing_written", "nothing was written to the buffer."}};
    const Data data = {image.subspan(plan.guard, plan.size),
                       View(plan.poison).subspan(plan.guard, plan.size),
                       plan.expected ? View(*plan.expected) : View()};
    Findings findings;
    if (!std::ranges::equal(data.got, data.expected)) {
        if (auto wrong = plan.expected ? find_wrong_data(data) : std::nullopt)
            findings.push_back(std::move(*wrong));
        find_unwritten(data, plan.expected && findings.empty(), findings);
    }
    find_stray_writes(plan, image, findings);
    return findings;
}

std::optional<Finding> diagnose_order(const Plan& plan, View at_marker, View image) {
    size_t late = 0;
    size_t first = 0;
    for (size_t at = plan.size; at-- != 0;) {
        if (at_marker[plan.guard + at] != image[plan.guard + at]) {
            ++late;
            first = at;
        }
    }
    if (late == 0)
        return std::nullopt;
    return Finding{.code = "marker_early",
                   .message = "the marker came before the data: at least " + in_bytes(late) +
                              " arrived after it, the first at offset " + to_string(first) +
                              ". Send the marker after the last data write, without relaxed "
                              "ordering.",
                   .offset = std::int64_t(first),
                   .bytes = late};
}

} // namespace cli::verify
