// SPDX-License-Identifier: MIT
// Makes consecutive frames one dense range. That is the slots themselves where they touch. Across
// the end of a buffer, and for frames that are no multiple of a page, it is a copy.
#pragma once

#include "ring/consumer.hpp"
#include "ring/held.hpp"

namespace p2p::detail {

/// Only one thread at a time may use this.
class Ranges : Immovable {
public:
    Ranges(const RingMemory& memory, Consumer& consumer);

    /// Returns the size of one frame. Throws if the slots differ in size.
    [[nodiscard]] std::uint64_t frame_size() const;

    /// Returns the range of a batch. In playout, a copy has yet to be filled.
    Range of(std::uint64_t number, Batch batch);
    /// Always returns a copy.
    Range copy_of(std::uint64_t number, Batch batch);
    /// Moves a filled copy to the slots of a playout.
    void send(const Held& held);
    /// Says that the frames are numbered anew.
    void forget();

private:
    /// A buffer for copies, which has the frames from `from` to `to`.
    struct Area {
        std::shared_ptr<void> buffer; ///< is shared with each range in it
        std::uint64_t capacity = 0;
        std::uint64_t from = 0;
        std::uint64_t to = 0;
    };

    Area& area_for(std::uint64_t number, Batch batch);
    /// Copies frames between their slots and a dense buffer, in the ring's direction.
    void copy(std::uint64_t from, std::uint64_t to, void* buffer, std::uint64_t offset);

    const RingMemory& memory_;
    Consumer& consumer_;
    const bool is_uniform_;
    std::vector<Area> areas_;
};

} // namespace p2p::detail
