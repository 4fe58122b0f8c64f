// SPDX-License-Identifier: MIT
#include "marker/sleeper.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

namespace p2p::detail {

using namespace std::chrono_literals;

namespace {

/// The initial estimate is slightly more than Linux's default timer slack.
std::atomic<Clock::duration> usual_lateness{60us};

/// The estimate rises three times as fast as it falls, so it converges on the third quartile and
/// outliers have little effect.
void note_lateness(Clock::duration late) {
    const Clock::duration usual = usual_lateness.load(std::memory_order_relaxed);
    usual_lateness.store(
        std::clamp<Clock::duration>(usual + (late > usual ? 3us : -1us), 0us, 250us),
        std::memory_order_relaxed);
}

} // namespace

void Sleeper::Signal::operator()() const { ::eventfd_write(event, 1); }

Sleeper::Sleeper(std::span<const MarkerGoal> goals, const std::stop_token& stop)
    : goals_(goals), on_stop_(stop, Signal{event_.get()}) {
    for (const MarkerGoal& goal : goals_)
        ++Access::state(*goal.marker).sleepers;
}

Sleeper::~Sleeper() {
    for (const MarkerGoal& goal : goals_) {
        auto& marker = Access::state(*goal.marker);
        --marker.sleepers;
        try {
            // This fires immediately, and so cancels the pending request.
            marker.object.notify_when(0, 0, event_.get());
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): revocation has cancelled it
        }
    }
}

Clock::duration Sleeper::lateness() { return usual_lateness.load(std::memory_order_relaxed); }

void Sleeper::sleep_until(Clock::time_point end) {
    if (!armed_) {
        for (const MarkerGoal& goal : goals_) {
            auto& marker = Access::state(*goal.marker);
            const auto reading = marker.read();
            if (reading.meets(goal))
                return;
            // Wake on any change of the value. Several goals may share a marker, and a marker keeps
            // only one notification per eventfd.
            marker.object.notify_when(reading.word, 1, event_.get());
        }
        armed_ = true;
    }

    const auto left = std::clamp<Clock::duration>(end - Clock::now(), 0ns, 999ms);
    const timespec timeout{0, static_cast<long>(left / 1ns)};
    pollfd entry{event_.get(), POLLIN, 0};
    const int ready = ::ppoll(&entry, 1, &timeout, nullptr);
    if (ready == 0 && left > 0ns && left < 999ms)
        note_lateness(Clock::now() - end);
    if (ready > 0) {
        eventfd_t signals = 0;
        ::eventfd_read(event_.get(), &signals);
        armed_ = false;
    }
}

} // namespace p2p::detail
