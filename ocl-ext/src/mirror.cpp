// SPDX-License-Identifier: MIT
#include "mirror.hpp"

#include <p2p/copy.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace ocl {

namespace {

constexpr std::size_t word = 4;

bool repeats_one_word(std::span<const std::byte> bytes) {
    return bytes.size() <= word ||
           std::memcmp(bytes.data(), &bytes[word], bytes.size() - word) == 0;
}

/// Calls `use(offset, size)` for each run of words that differ. They are whole words, because many
/// cards ignore the byte enables of a write.
template <typename Function>
void for_each_difference(const std::byte* one, const std::byte* other, std::size_t size,
                         Function use) {
    const auto differs = [&](std::size_t at) {
        return size - at >= word ? std::memcmp(one + at, other + at, word) != 0
                                 : std::memcmp(one + at, other + at, size - at) != 0;
    };
    for (std::size_t at = 0; at < size; at += word) {
        const std::size_t start = at;
        while (at < size && differs(at))
            at += word;
        if (at != start)
            use(start, std::min(at, size) - start);
    }
}

} // namespace

void Mirror::fetch(std::byte* bounce) {
    if (has_leftovers_.exchange(false))
        std::ranges::copy(common_, bounce);
    std::array<std::byte, 16384> piece; // NOLINT(*-member-init): the copy fills it
    for (std::size_t first = 0; first < common_.size(); first += piece.size()) {
        const std::size_t size = std::min(piece.size(), common_.size() - first);
        p2p::copy_from_mapping(piece, destination_.subspan(first, size));
        for_each_difference(piece.data(), &common_[first], size, [&](auto at, auto length) {
            std::memcpy(&common_[first + at], &piece[at], length);
            std::memcpy(bounce + first + at, &piece[at], length);
        });
    }
}

void Mirror::send_changes(const std::byte* bounce) {
    // A window that cannot be read back gives a constant, which hides each word that equals it.
    const bool was_blank = repeats_one_word(common_);
    std::optional<std::size_t> sample;
    for_each_difference(bounce, common_.data(), common_.size(), [&](auto at, auto length) {
        sample = at;
        send(at, {bounce + at, length});
    });
    if (!was_blank)
        return;
    // Look at a word that was just sent. If there is none, sending all is harmless unless the card
    // has written meanwhile.
    const std::size_t at = sample.value_or(0);
    std::vector<std::byte> seen(sample ? std::min(word, common_.size() - at) : common_.size());
    p2p::copy_from_mapping(seen, destination_.subspan(at, seen.size()));
    const bool is_as_sent = std::memcmp(seen.data(), &common_[at], seen.size()) == 0;
    if (sample ? !is_as_sent : is_as_sent)
        send(0, {bounce, common_.size()});
}

void Mirror::send(std::size_t offset, std::span<const std::byte> bytes) {
    const std::span kept = std::span(common_).subspan(offset, bytes.size());
    std::ranges::copy(bytes, kept.begin());
    p2p::copy_to_mapping(destination_.subspan(offset), kept);
}

} // namespace ocl
