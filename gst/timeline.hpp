// SPDX-License-Identifier: MIT
// Estimates when a frame arrived, if the element was busy then. The host sees all the frames that
// have waited in the ring at the same moment.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

namespace gst {

class Timeline {
public:
    using Clock = std::chrono::steady_clock;

    struct Sighting {
        Clock::time_point time;      ///< when the host first saw the frame
        bool awaited = false;        ///< the host was waiting, so that is also when it arrived
        std::uint64_t card_time = 0; ///< from its record, or 0
        std::uint64_t lost_before = 0;
    };

    /// `period` is that of the caps' frame rate, or 0.
    explicit Timeline(Clock::duration period = {})
        : period_(period), has_rate_(period.count() > 0) {}

    /// Call it for each frame, in order.
    Clock::time_point arrival(const Sighting& frame) {
        Clock::time_point time = frame.time;
        if (last_) {
            if (frame.time != last_->time) // it was not there when the host last looked
                earliest_ = last_->time;
            if (frame.awaited)
                learn(frame);
            else if (const double gap = since_last(frame); gap > 0)
                time = std::max(earliest_, last_arrival_ + at_most(gap, time - last_arrival_));
        }
        if (frame.awaited && (!anchor_ || frame.card_time <= anchor_->card_time))
            anchor_ = frame;
        last_ = frame;
        return last_arrival_ = time;
    }

private:
    static Clock::duration at_most(double ticks, Clock::duration limit) {
        return Clock::duration(Clock::rep(std::min(ticks, double(limit.count()))));
    }

    [[nodiscard]] double since_last(const Sighting& frame) const {
        const double by_rate = double(period_.count()) * (double(frame.lost_before) + 1);
        if (last_->card_time == 0 || frame.card_time <= last_->card_time)
            return by_rate;
        const auto ticks = double(frame.card_time - last_->card_time);
        if (tick_)
            return ticks * *tick_;
        // Until the unit is known, take it for nanoseconds only if that fits the frame rate.
        return by_rate == 0 || (ticks > by_rate / 2 && ticks < by_rate * 2) ? ticks : by_rate;
    }

    void learn(const Sighting& frame) {
        if (!has_rate_ && last_->awaited && frame.lost_before == 0)
            period_ = frame.time - last_->time;
        // A card's clock need not count nanoseconds.
        if (anchor_ && frame.card_time > anchor_->card_time && anchor_->card_time != 0 &&
            frame.time - anchor_->time >= std::chrono::seconds(1))
            tick_ = double((frame.time - anchor_->time).count()) /
                    double(frame.card_time - anchor_->card_time);
    }

    Clock::duration period_;
    bool has_rate_;
    std::optional<double> tick_; ///< of the card's clock, in nanoseconds
    std::optional<Sighting> anchor_;
    std::optional<Sighting> last_;
    Clock::time_point last_arrival_;
    Clock::time_point earliest_;
};

} // namespace gst
