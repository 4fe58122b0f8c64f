// SPDX-License-Identifier: MIT
#include "buffer.hpp"

#include <p2p/copy.hpp>

#include <algorithm>

namespace cli::verify {

Buffer::Buffer(const p2p::Peer& card, const MemoryOptions& memory, std::uint64_t size,
               bool contiguous)
    : size_(size),
      pin_(memory.pin(card, std::min(size, UINT64_MAX - 2 * guard) + 2 * guard, contiguous)) {}

void Buffer::prepare(std::optional<Bytes> expected, unsigned seed) {
    plan_ = Plan(guard, size_, std::move(expected), seed);
    p2p::copy_to_mapping(pin_.map().first(plan_.poison.size()), plan_.poison);
    // A read cannot pass the writes, so the poison is in place before the card is told to begin.
    static_cast<void>(*static_cast<volatile std::byte*>(pin_.map().data()));
}

void Buffer::read(Bytes& image) const {
    image.resize(plan_.poison.size());
    const auto copy = [&](std::size_t at, std::size_t length) {
        p2p::copy_from_mapping(std::span(image).subspan(at, length),
                               pin_.map().subspan(at, length));
    };
    for (std::size_t end = guard + plan_.size, step = 256; end != 0; step *= 2) {
        const std::size_t length = std::min(step, end);
        copy(end -= length, length);
    }
    copy(guard + plan_.size, image.size() - guard - plan_.size);
}

std::vector<p2p::Segment> Buffer::segments() const {
    std::vector<p2p::Segment> parts;
    std::uint64_t at = 0;
    for (const p2p::Segment& segment : pin_.info().segments) {
        const std::uint64_t from = std::max<std::uint64_t>(at, guard);
        const std::uint64_t to = std::min(at + segment.size, guard + size_);
        if (from < to)
            parts.push_back({segment.address + (from - at), to - from});
        at += segment.size;
    }
    return parts;
}

} // namespace cli::verify
