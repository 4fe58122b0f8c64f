// SPDX-License-Identifier: MIT
// How a ring takes frames back, and gives their slots to the card.
#include "ring/ranges.hpp"

#include <algorithm>

namespace p2p::detail {

bool RingCore::is_overtaken(std::uint64_t number) {
    // In capture, the caller's reads of the data must precede that of the marker. In playout, the
    // data and the credit go to different devices, so PCIe does not order them, but reading a
    // marker in VRAM flushes the CPU's posted writes to the GPU.
    device_fence();
    return number < memory_->first_safe(finished()) && !keeps_newest();
}

bool RingCore::release(std::uint64_t number, bool in_order) {
    if (is_copy())
        return true;
    const bool on_cpu = stream() == nullptr;
    const std::scoped_lock order(order_);
    if (on_cpu && in_order && !memory_->is_capture() &&
        (held_->empty() || held_->frames()[0].number != number))
        throw Error(Reason::bad_argument,
                    "frame " + std::to_string(number) + " is not the oldest open frame",
                    "submit each frame once, in the order in which next() returned them");
    Held& held = held_->find(number);
    bool intact = false;
    try {
        if (!memory_->is_capture() && !has_failed_ && state_ != RingState::closed)
            ranges_->send(held);
        intact = !on_cpu || !is_overtaken(number);
    } catch (const Error& error) {
        fail(error);
    }
    const bool was_full = !has_free_slot();
    held_->remove(held);
    (memory_->is_capture() ? overwritten_ : dropped_).add(intact ? 0 : 1);
    check_discarded();
    give_back();
    if (was_full && consumer_->ahead() != 0)
        arm_fd();
    return intact;
}

void RingCore::give_back() {
    const std::uint64_t next = next_;
    const std::uint64_t oldest = held_->empty() ? next : held_->frames()[0].number;
    const std::uint64_t free = std::min(oldest, next - kept_);
    oldest_held_.store(keeps_newest() ? next : oldest, std::memory_order_release);
    const std::uint64_t before = released_.exchange(free);
    if (free != before && state_ != RingState::closed)
        consumer_->give_back(before, free, memory_->seen() >= std::max(next + 1, awaited_));
}

void RingCore::discard(std::uint64_t number) {
    if (is_copy())
        return;
    const std::scoped_lock order(order_);
    Held& held = held_->find(number);
    if (memory_->is_capture() || held.is_discarded)
        throw Error(Reason::bad_argument, "frame " + std::to_string(number) + " is no open slot",
                    "discard only a frame to play, and only once");
    held.is_discarded = has_discarded_ = true;
    while (rehearsed_ == 0 && !held_->empty()) {
        Held& newest = held_->frames().back();
        if (!newest.is_discarded || newest.number + newest.frames != next_)
            break;
        next_ = newest.number;
        delivered_.add(-std::uint64_t{newest.frames});
        held_->remove(newest);
        consumer_->take_back(next_);
    }
    check_discarded();
    give_back();
    arm_fd();
}

void RingCore::check_discarded() {
    if (!has_discarded_)
        return;
    const std::span<Held> all = held_->frames();
    const std::span<Held> rest(std::ranges::find(all, true, &Held::is_discarded), all.end());
    has_discarded_ = !rest.empty();
    std::uint64_t open = 0;
    for (const Held& held : rest)
        open += held.frames;
    if (rest.empty() || (rehearsed_ == 0 && open == next_ - rest[0].number))
        return;
    fail(
        {Reason::bad_argument,
         "frame " + std::to_string(rest[0].number) + " was not filled, and the card cannot skip it",
         "fill every frame before the last one that you send"});
    held_->remove_discarded();
}

} // namespace p2p::detail
