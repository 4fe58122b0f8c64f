// SPDX-License-Identifier: MIT
#include "ring/stats/history.hpp"

#include <algorithm>
#include <utility>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

constexpr auto silence = 1s;
constexpr auto window = 1s;
/// However often the ring is looked at, it keeps one interval and one sighting for this time.
constexpr auto grain = 50ms;
constexpr std::size_t most_sightings = 256;

std::uint64_t excess(std::uint64_t count, std::uint64_t other) {
    return count - std::min(count, other);
}

} // namespace

History::History(Direction direction, std::uint32_t slots, Clock::time_point start)
    : captures_(direction == Direction::capture), stats_{.slots = slots},
      intervals_{{.start = {0, start}}}, card_due_(start), progressed_{0, start} {}

void History::note_taken(Sighting sighting, Clock::time_point time) {
    // A program that was busy elsewhere sees its frames later than a look did.
    const auto look = std::ranges::lower_bound(sightings_, sighting.frames, {}, &Sighting::frames);
    const Clock::duration latency =
        time - std::min({time, sighting.time, look != sightings_.end() ? look->time : time});
    Interval& interval = intervals_.back();
    ++interval.samples;
    interval.total += latency;
    interval.longest = std::max(interval.longest, latency);
}

void History::note(const Look& look) {
    note_arrivals(look);
    stats_.delivered = look.counts.delivered;
    stats_.dropped = look.counts.dropped;
    stats_.overwritten = look.counts.overwritten;
    stats_.damaged = look.counts.damaged;
    judge(look);
    average(look);
}

void History::note_arrivals(const Look& look) {
    std::erase_if(sightings_, [&](const Sighting& each) {
        return each.frames <= std::max(look.taken.frames, excess(look.arrived, stats_.slots));
    });
    if (look.arrived != stats_.frames) {
        stats_.frames = look.arrived;
        card_due_ = look.taken.frames == look.arrived ? look.taken.time : look.time;
        last_frame_ = card_due_;
    }
    const Sighting last = sightings_.empty() ? look.taken : sightings_.back();
    if (look.arrived > last.frames && sightings_.size() < most_sightings &&
        (sightings_.empty() || look.time - last.time >= grain))
        sightings_.push_back({look.arrived, look.time});
    if (last_frame_)
        stats_.since_last_frame = look.time - *last_frame_;
}

void History::judge(const Look& look) {
    const std::uint64_t fill =
        captures_ ? excess(look.arrived, look.credited) : excess(look.credited, look.arrived);
    stats_.fill = static_cast<std::uint32_t>(std::min<std::uint64_t>(fill, stats_.slots));
    if (std::exchange(progress_, look.progress) != look.progress)
        progressed_ = {look.arrived, look.time};

    // A ring that keeps only the newest frame is never full, but turns over unread.
    const bool needs_program =
        captures_ ? std::max(fill, look.arrived - progressed_.frames) >= stats_.slots : fill == 0;
    if (needs_program)
        card_due_ = look.time;
    if (needs_program && look.time - progressed_.time >= silence)
        stats_.status = RingStatus::waiting_for_program;
    else if (look.time - card_due_ >= silence)
        stats_.status = RingStatus::waiting_for_card;
    else
        stats_.status = RingStatus::flowing;
}

void History::average(const Look& look) {
    Interval sum;
    for (const Interval& each : intervals_) {
        sum.samples += each.samples;
        sum.total += each.total;
        sum.longest = std::max(sum.longest, each.longest);
    }
    if (intervals_.back().samples != 0) {
        stats_.latency = sum.total / static_cast<Clock::rep>(sum.samples);
        stats_.max_latency = sum.longest;
    }

    if (look.time - intervals_.back().start.time >= grain)
        intervals_.push_back({.start = {look.arrived, look.time}});
    while (intervals_.size() > 1 && look.time - intervals_[1].start.time >= window)
        intervals_.erase(intervals_.begin());
    const Sighting from = intervals_.front().start;
    const std::chrono::duration<double> time = look.time - from.time;
    stats_.rate = time > 0s ? static_cast<double>(look.arrived - from.frames) / time.count() : 0;
}

} // namespace p2p::detail
