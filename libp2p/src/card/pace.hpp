// SPDX-License-Identifier: MIT
// When the software peer's card sends each frame. A thread wakes late, which a real card does not,
// so it owes frames and sends them in a burst. The program must not pay for that burst: it keeps
// each slot for as long as it would with a real card, counted from when it really got the frame.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

namespace p2p::detail {

/// Reads no clock by itself.
class Pace {
public:
    using Clock = std::chrono::steady_clock;

    struct Shortfall {
        double rate = 0; ///< the one that was reached
        bool is_for_credit = false;
    };

    /// A real card needs a frame's slot again `depth` periods after it has finished that frame.
    Pace(double rate, std::size_t depth, Clock::time_point start)
        : period_(1 / rate), origin_(start), sent_at_(depth, start - time_of(depth)) {}

    /// Returns when the next frame should be sent.
    [[nodiscard]] Clock::time_point due() const { return due_; }

    /// Returns how long the program may keep a slot.
    [[nodiscard]] Clock::duration grace() const { return time_of(sent_at_.size()); }

    /// Returns when the program must have made room for the next frame.
    [[nodiscard]] Clock::time_point deadline() const {
        return std::max(due_, sent_at_[sent_ % sent_at_.size()] + grace());
    }

    /// Gives up the time since the deadline, for which the program has withheld the credit.
    void excuse(Clock::time_point now) {
        const Clock::duration time = now - std::min(now, deadline());
        origin_ += time;
        excused_ += time;
        ++excuses_;
    }

    void note_sent(Clock::time_point now) {
        sent_at_[sent_++ % sent_at_.size()] = now;
        due_ = origin_ + time_of(sent_);
        debt_ = std::max(now - due_, Clock::duration::zero());
        late_frames_ = debt_ > Clock::duration::zero() ? late_frames_ + 1 : 0;
        if (debt_ > most_debt) {
            origin_ += debt_ - most_debt;
            due_ = now - most_debt;
        }
    }

    /// Says whether the card has been clearly below its rate for a second.
    [[nodiscard]] std::optional<Shortfall> shortfall() const {
        const Clock::duration on_time = time_of(sent_);
        // A program that pauses now and then is not too slow for the card.
        if (excuses_ >= 8 && excused_ > on_time / 20 && on_time + excused_ >= most_debt)
            return overall();
        const Clock::duration late = time_of(late_frames_) + debt_;
        if (late >= most_debt && debt_ > late / 50)
            return Shortfall{static_cast<double>(late_frames_) / Seconds(late).count()};
        return std::nullopt;
    }

    /// Does the same for the whole of a stream that has ended, however short.
    [[nodiscard]] std::optional<Shortfall> final_shortfall() const {
        constexpr std::chrono::milliseconds noise{20};
        const Clock::duration lost = excuses_ >= 8 ? debt_ + excused_ : debt_;
        return lost > noise && lost > time_of(sent_) / 20 ? std::optional(overall()) : std::nullopt;
    }

private:
    using Seconds = std::chrono::duration<double>;

    /// Frames that are later than this are not made up for.
    static constexpr Clock::duration most_debt = std::chrono::seconds(1);

    [[nodiscard]] Clock::duration time_of(std::uint64_t frames) const {
        return std::chrono::ceil<Clock::duration>(period_ * static_cast<double>(frames));
    }

    [[nodiscard]] Shortfall overall() const {
        const Seconds time = time_of(sent_) + excused_ + debt_;
        return {static_cast<double>(sent_) / time.count(), excused_ > debt_};
    }

    Seconds period_;
    Clock::time_point origin_;
    Clock::time_point due_ = origin_;
    std::vector<Clock::time_point> sent_at_;
    std::uint64_t sent_ = 0;
    Clock::duration debt_ = {};     ///< how late the next frame was when the last one was sent
    std::uint64_t late_frames_ = 0; ///< how many have been sent since the card was on time
    Clock::duration excused_ = {};
    std::uint64_t excuses_ = 0;
};

} // namespace p2p::detail
