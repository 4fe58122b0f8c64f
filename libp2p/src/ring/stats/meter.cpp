// SPDX-License-Identifier: MIT
#include "ring/stats/meter.hpp"

#include "marker/state.hpp"
#include "ring/memory.hpp"
#include "ring/stats/publisher.hpp"

namespace p2p {

std::string_view to_string(RingStatus status) {
    constexpr std::array names = {"flowing", "waiting_for_card", "waiting_for_program",
                                  "stopped", "failed",           "closed"};
    return std::size_t(status) < names.size() ? names.at(std::size_t(status)) : "unknown";
}

RingStats Ring::stats() const { return detail::stats_of(*core_); }

namespace detail {

RingStats stats_of(const RingCore& ring) { return ring.meter().stats(); }

p2p_stats to_c(const RingStats& stats) {
    static_assert(std::uint32_t(RingStatus::closed) == P2P_STATS_CLOSED);
    const auto time = [](std::optional<std::chrono::nanoseconds> value) {
        return value ? std::uint64_t(value->count()) : P2P_STATS_UNKNOWN;
    };
    return {.status = std::uint32_t(stats.status),
            .slots = stats.slots,
            .fill = stats.fill,
            .frames = stats.frames,
            .rate = stats.rate,
            .delivered = stats.delivered,
            .dropped = stats.dropped,
            .overwritten = stats.overwritten,
            .damaged = stats.damaged,
            .since_last_frame = time(stats.since_last_frame),
            .latency = time(stats.latency),
            .max_latency = time(stats.max_latency)};
}

Meter::Meter(RingCore& ring) : ring_(ring) {
    begin();
    if (ring.stream() != nullptr)
        publisher().end_before_runtimes();
    publisher().add(*this);
}

Meter::~Meter() { publisher().remove(*this); }

void Meter::begin() {
    const RingLayout& layout = ring_.memory().layout;
    history_.emplace(layout.direction, std::uint32_t(layout.slots.size()), Clock::now());
    stats_ = history_->stats();
    counts_ = {};
    taken_ = read_ = written_ = 0;
}

std::shared_ptr<void> Meter::restart() {
    std::shared_ptr<void> pause(nullptr, [this](void* /*nothing*/) {
        const std::scoped_lock lock(publisher().mutex);
        is_paused_ = false;
    });
    const std::scoped_lock lock(publisher().mutex);
    is_paused_ = true;
    begin();
    return pause;
}

void Meter::adopt() { publisher().add(*this); }

void Meter::close() noexcept {
    try {
        static_cast<void>(stats());
    } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the last figures stay
    }
    {
        const std::scoped_lock lock(publisher().mutex);
        is_paused_ = true;
        stats_.status = RingStatus::closed;
    }
    publisher().remove(*this);
}

void Meter::look() {
    // A GPU's runtime does not survive fork(), and neither may the memory that it has mapped.
    if (is_paused_ || (ring_.is_forked() && ring_.stream() != nullptr))
        return;
    // The history forgets the frames below this one, so their samples must be read after it.
    const History::Sighting taken = {taken_.load(std::memory_order_acquire), taken_at_};
    const RingCore::Position position = ring_.position();
    for (const unsigned written = written_; read_ != written; ++read_) {
        const Sample& sample = samples_[read_ % samples_.size()];
        if (!position.gpu_waits) // otherwise only the frames that were queued late have a sample
            history_->note_taken(sample.sighting, sample.taken);
    }
    counts_ = ring_.peek_counts().value_or(counts_);
    // A ring that keeps only the newest frame gives credit without the program.
    const std::uint64_t progress =
        counts_.delivered + (ring_.keeps_newest() ? 0 : position.credited);
    history_->note({.time = Clock::now(),
                    .arrived = position.arrived,
                    .credited = position.credited,
                    .counts = counts_,
                    .progress = progress,
                    .taken = taken});

    stats_ = history_->stats();
    const RingState state = ring_.state();
    if (ring_.has_failed() || Access::state(ring_.memory().marker).revoked)
        stats_.status = RingStatus::failed;
    else if (state != RingState::idle && state != RingState::running)
        stats_.status = RingStatus::stopped;
}

RingStats Meter::stats() {
    const NoCancel no_cancel;
    const std::scoped_lock lock(publisher().mutex);
    look();
    return stats_;
}

PublishedRing Meter::publish() {
    look();
    const RingLayout& layout = ring_.memory().layout;
    PublishedRing ring = {.frame_size = layout.frame_size,
                          .plays = layout.direction == Direction::playout,
                          .on_gpu = ring_.stream() != nullptr,
                          .stats = to_c(stats_)};
    layout.peer.copy(ring.peer.data(), ring.peer.size());
    return ring;
}

} // namespace detail
} // namespace p2p
