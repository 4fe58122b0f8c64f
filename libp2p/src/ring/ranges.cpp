// SPDX-License-Identifier: MIT
#include "ring/ranges.hpp"

#include "memory/copy/routines.hpp"

#include <cstdlib>

namespace p2p::detail {

std::shared_ptr<void> Consumer::block(std::uint32_t index) const {
    const RingMemory& memory = ring_->memory();
    return {std::shared_ptr<void>(),
            memory.slots[std::size_t{index} * memory.slots_each].data.data()};
}

std::shared_ptr<void> Consumer::allocate(std::uint64_t size) {
    void* const buffer = std::aligned_alloc(page_size, round_up(size, page_size));
    if (buffer == nullptr)
        throw Error(Reason::no_memory, "cannot allocate " + format_size(size) + " for a copy");
    return {buffer, std::free};
}

std::shared_ptr<void> Consumer::part(const std::shared_ptr<void>& buffer, std::uint64_t offset,
                                     std::uint64_t /*size*/) {
    return {buffer, static_cast<std::byte*>(buffer.get()) + offset};
}

void Consumer::copy(const RowCopy& rows) {
    for (std::uint64_t row = 0; row < rows.count; ++row)
        copy_routines().front().from_mapping(rows.to.at(row), rows.from.at(row), rows.width);
}

Ranges::Ranges(const RingMemory& memory, Consumer& consumer)
    : memory_(memory), consumer_(consumer),
      is_uniform_(std::ranges::all_of(memory.slots, [&](const Slot& slot) {
          return slot.data.size() == memory.slots.front().data.size();
      })) {}

std::uint64_t Ranges::frame_size() const {
    if (!is_uniform_)
        throw Error(Reason::bad_argument, "the ring's slots differ in size",
                    "take one frame at a time, or give it slots of one size");
    return memory_.blocks.empty() ? memory_.stride : memory_.layout.frame_size;
}

Range Ranges::of(std::uint64_t number, Batch batch) {
    const std::uint64_t size = frame_size();
    if (size == 0) // the application has mapped none of its slots
        return {};
    const auto slot = std::uint32_t(number % memory_.slots.size());
    const std::uint32_t place = slot % memory_.slots_each;
    if (size != memory_.stride || place + batch.frames > memory_.slots_each ||
        slot + batch.frames > memory_.slots.size())
        return copy_of(number, batch);
    return {consumer_.part(consumer_.block(slot / memory_.slots_each), place * size,
                           batch.frames * size)};
}

// A batch that is mostly overlap is added to the previous copy, so that each frame is copied at
// most twice. That needs whole pages, since an OpenCL buffer cannot begin just anywhere.
Ranges::Area& Ranges::area_for(std::uint64_t number, Batch batch) {
    const bool slides = 2 * batch.overlap > batch.frames && consumer_.can_split(frame_size());
    for (Area& area : areas_) {
        if (slides && area.from <= number && number < area.to &&
            number + batch.frames <= area.from + area.capacity)
            return area;
    }
    const std::uint64_t capacity = batch.frames + (slides ? batch.overlap : 0);
    const auto is_idle = [](const Area& area) { return area.buffer.use_count() == 1; };
    auto found = std::ranges::find_if(
        areas_, [&](const Area& area) { return is_idle(area) && area.capacity >= capacity; });
    if (found == areas_.end()) {
        std::erase_if(areas_, is_idle);
        found =
            areas_.insert(areas_.end(), {consumer_.allocate(capacity * frame_size()), capacity});
    }
    found->from = found->to = number;
    return *found;
}

Range Ranges::copy_of(std::uint64_t number, Batch batch) {
    const std::uint64_t size = frame_size();
    const std::uint64_t end = number + batch.frames;
    Area& area = area_for(number, batch);
    if (memory_.is_capture() && area.to < end) {
        copy(area.to, end, area.buffer.get(), (area.to - area.from) * size);
        area.to = end;
    }
    return {consumer_.part(area.buffer, (number - area.from) * size, batch.frames * size),
            area.buffer};
}

void Ranges::send(const Held& held) {
    if (held.range.copy)
        copy(held.number, held.number + held.frames, held.range.copy.get(), 0);
}

void Ranges::forget() {
    for (Area& area : areas_)
        area.to = area.from;
}

void Ranges::copy(std::uint64_t from, std::uint64_t to, void* buffer, std::uint64_t offset) {
    const std::uint64_t size = frame_size();
    while (from < to) {
        const auto slot = std::uint32_t(from % memory_.slots.size());
        const std::uint64_t place = slot % memory_.slots_each;
        const std::uint64_t frames =
            std::min({to - from, memory_.slots_each - place, memory_.slots.size() - slot});
        RowCopy rows = {.to = {buffer, offset, size},
                        .from = {consumer_.block(slot / memory_.slots_each).get(),
                                 place * memory_.stride, memory_.stride},
                        .width = size,
                        .count = frames};
        if (size == memory_.stride)
            rows.width *= std::exchange(rows.count, 1);
        if (!memory_.is_capture())
            std::swap(rows.to, rows.from);
        consumer_.copy(rows);
        from += frames;
        offset += frames * size;
    }
}

} // namespace p2p::detail
