// SPDX-License-Identifier: MIT
#include <p2p/marker.hpp>

#include "fd.hpp"
#include "link.hpp"
#include "text.hpp"

#include <sys/eventfd.h>

#include <mutex>

namespace p2p {

using namespace detail;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

constexpr std::uint32_t half_lap = 1U << 31U;

PinRequest page_request(Route route) {
    return {.size = Marker::page_size, .options = {.route = route}, .marker = true};
}

} // namespace

struct Marker::State {
    State(Pin page, std::uint64_t start)
        : pin(std::move(page)), object(Access::object(pin)), base(pin.map().data()), count(start) {}

    [[nodiscard]] std::atomic_ref<std::uint32_t> word() const {
        return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(base));
    }

    /// How far the word must move from `reading` for the count to reach `target`, at most a lap.
    [[nodiscard]] std::uint32_t distance(std::uint32_t reading, std::uint64_t target) const {
        const std::uint64_t now = count;
        if (now >= target)
            return 0;
        return std::uint32_t(std::min(target, now + half_lap / 2)) - reading;
    }

    Pin pin;
    Object& object;
    std::byte* base;
    std::atomic<std::uint64_t> count;
    std::once_flag event_made;
    Fd event;
};

Marker::Marker(Pin pin, std::uint64_t start)
    : state_(std::make_unique<State>(std::move(pin), start)) {
    state_->word().store(std::uint32_t(start));
}

Marker::Marker(Marker&&) noexcept = default;
Marker& Marker::operator=(Marker&&) noexcept = default;
Marker::~Marker() = default;

Marker Marker::vram(const Peer& peer, const Gpu& gpu, std::uint64_t start, Route route) {
    return {pin_vram(peer, gpu, page_request(route)), start};
}

Marker Marker::vram(const Peer& peer, const VramSource& page, std::uint64_t start, Route route) {
    return {pin_vram(peer, page, page_request(route)), start};
}

Marker Marker::host(const Peer& peer, std::uint64_t start) {
    auto page = Access::link(peer).allocate_host(Caching::cached, page_request(Route::automatic));
    return {Access::pin(std::move(page)), start};
}

const Pin& Marker::pin() const { return state_->pin; }

std::uint32_t Marker::word() const {
    // The canary is read second: a dead BAR reads as all ones, which would pass for progress.
    const std::uint32_t reading = state_->word().load(std::memory_order_acquire);
    const std::atomic_ref canary(*reinterpret_cast<std::uint64_t*>(state_->base + writable_size));
    if (canary.load(std::memory_order_acquire) != state_->object.canary) {
        pin().check();
        throw lost(Reason::vram_lost);
    }
    return reading;
}

std::uint64_t Marker::count() const {
    std::uint64_t known = state_->count.load();
    for (;;) {
        const std::uint32_t ahead = word() - std::uint32_t(known);
        if (ahead == 0 || ahead >= half_lap)
            return known;
        if (state_->count.compare_exchange_weak(known, known + ahead))
            return known + ahead;
    }
}

void Marker::advance(std::uint64_t count) const {
    state_->word().store(std::uint32_t(count));
    state_->object.wake();
}

WaitStatus Marker::wait(std::uint64_t target, std::chrono::nanoseconds timeout,
                        const WaitOptions& options) const {
    const auto start = Clock::now();
    while (count() < target) {
        if (options.stop.stop_requested())
            return WaitStatus::cancelled;
        const auto left = timeout - (Clock::now() - start);
        if (left <= 0ns)
            return WaitStatus::timed_out;
        if (options.policy != WaitPolicy::spin) {
            const auto reading = std::uint32_t(state_->count);
            state_->object.sleep(reading, state_->distance(reading, target),
                                 std::min<std::chrono::nanoseconds>(left, 10ms));
        }
    }
    return WaitStatus::reached;
}

void Marker::arm(std::uint64_t target) const {
    eventfd_t stale = 0;
    ::eventfd_read(fd(), &stale);
    const auto reading = std::uint32_t(count());
    state_->object.watch(reading, state_->distance(reading, target), fd());
}

int Marker::fd() const {
    std::call_once(state_->event_made, [&] {
        state_->event = Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        if (!state_->event)
            throw_errno("make an eventfd", errno);
    });
    return state_->event.get();
}

} // namespace p2p
