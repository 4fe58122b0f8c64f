// SPDX-License-Identifier: MIT
#pragma once

#include "fd.hpp"
#include "link.hpp"
#include "marker/cadence.hpp"

#include <p2p/wait.hpp>

#include <mutex>

namespace p2p {

struct Marker::State {
    struct Reading {
        std::uint32_t word = 0;
        std::uint64_t count = 0;
        bool revoked = false;

        [[nodiscard]] bool meets(const MarkerGoal& goal) const {
            return revoked ||
                   (goal.changed_from ? word != *goal.changed_from : count >= goal.count);
        }

        /// How far the word must move for the count to reach `target`; at most a part of a lap.
        [[nodiscard]] std::uint32_t distance(std::uint64_t target) const {
            constexpr std::uint64_t quarter_range = 1U << 30U;
            return revoked || count >= target
                       ? 0
                       : static_cast<std::uint32_t>(std::min(target, count + quarter_range)) - word;
        }
    };

    // Marker is exported, and would take these along.
    P2P_LOCAL State(Pin page, std::uint64_t start);

    /// One load, which proves nothing: a dead BAR reads as all ones.
    [[nodiscard]] std::uint32_t peek() const { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }

    /// Reads the word, vouches for it by the canary, and moves the count on.
    Reading read() {
        constexpr std::uint32_t half_range = 1U << 31U;
        std::uint64_t known = count.load(std::memory_order_acquire);
        for (;;) {
            const std::uint32_t now = peek();
            if (__atomic_load_n(canary, __ATOMIC_ACQUIRE) != live_canary) {
                revoked = true;
                return {now, known, true};
            }
            const std::uint32_t ahead = now - static_cast<std::uint32_t>(known);
            if (ahead == 0 || ahead >= half_range)
                return {now, known};
            if (count.compare_exchange_weak(known, known + ahead))
                return {now, known + ahead};
        }
    }

    [[noreturn]] P2P_LOCAL void throw_revoked() const;
    P2P_LOCAL void write(std::uint64_t value) const;

    const Pin pin;
    detail::Object& object;
    std::uint32_t* const word;
    const std::uint64_t* const canary;
    const std::uint64_t live_canary;
    std::atomic<std::uint64_t> count;
    std::atomic<bool> revoked = false; ///< some read has found the canary gone
    /// Sleeping waits, and one for fd(). While there is none, advance() has nobody to wake.
    std::atomic<unsigned> sleepers = 0;
    detail::Cadence cadence;
    std::once_flag event_made;
    detail::Fd event;
};

namespace detail {

using MarkerState = std::remove_reference_t<decltype(Access::state(std::declval<Marker>()))>;

/// A non-blocking eventfd.
Fd make_event();

} // namespace detail
} // namespace p2p
