// SPDX-License-Identifier: MIT
#pragma once

#include <p2p/ring.hpp>

#include <algorithm>
#include <utility>

namespace p2p::detail {

/// What a frame's data points to, if that is more than one slot.
struct Range {
    std::shared_ptr<void> handle; ///< a pointer or a cl_mem
    /// The buffer into which the frames are copied, or null if the range is the slots themselves.
    std::shared_ptr<void> copy = {};
};

/// A frame or a batch that the application holds.
struct Held {
    std::uint64_t number = 0;
    std::uint32_t frames = 1;
    bool is_discarded = false; ///< it then counts as held while a newer frame is
    Range range = {};
    p2p_record record = {}; ///< is set only if the frame does not hold its slot
};

/// A queue in ascending order. Unlike a deque, it allocates nothing while frames pass through it.
class HeldFrames {
public:
    HeldFrames() { all_.reserve(2 * slack); }

    [[nodiscard]] std::span<Held> frames() { return std::span(all_).subspan(first_); }
    [[nodiscard]] bool empty() const { return first_ == all_.size(); }

    Held& add(Held held) { return all_.emplace_back(std::move(held)); }

    /// Throws unless a frame or a batch with this number is held.
    [[nodiscard]] Held& find(std::uint64_t number) {
        const auto found = std::ranges::lower_bound(frames(), number, {}, &Held::number);
        if (found == frames().end() || found->number != number)
            throw Error(Reason::bad_argument, "frame " + std::to_string(number) + " is not held",
                        "give back each frame once, and do not use it afterwards");
        return *found;
    }

    void remove(Held& held) {
        const auto index = std::size_t(&held - all_.data());
        if (index == first_)
            all_[first_++] = {};
        else
            all_.erase(all_.begin() + std::ptrdiff_t(index));
        if (empty() || (first_ >= slack && 2 * first_ >= all_.size()))
            all_.erase(all_.begin(), all_.begin() + std::ptrdiff_t(std::exchange(first_, 0)));
    }

    void remove_discarded() {
        std::erase_if(all_, [](const Held& held) { return held.is_discarded; });
    }

private:
    static constexpr std::size_t slack = 32;

    std::vector<Held> all_;
    std::size_t first_ = 0; ///< the entries before this one have been released
};

} // namespace p2p::detail
