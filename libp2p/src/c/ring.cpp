// SPDX-License-Identifier: MIT
#include "c/call.hpp"
#include "c/options.hpp"

#include <p2p/ring.hpp>

#include <algorithm>
#include <memory>
#include <mutex>

using namespace p2p;
using namespace p2p::detail::c;

struct p2p_ring {
    p2p_ring() = default;
    p2p_ring(const p2p_ring&) = delete;
    p2p_ring& operator=(const p2p_ring&) = delete;
    /// The stop function may still use the ring.
    ~p2p_ring() { guard.reset(); }

    [[nodiscard]] const Ring& ring() const {
        return capture ? static_cast<const Ring&>(*capture) : *playout;
    }

    // Exactly one of the two is set.
    std::unique_ptr<FrameRing> capture;
    std::unique_ptr<PlayoutRing> playout;
    mutable std::mutex mutex; // guards what follows
    /// This is filled on first use, because a ring whose addresses nobody knows closes at once.
    mutable std::vector<std::uint64_t> addresses;
    std::vector<Frame> held;
    std::optional<StopGuard> guard;
};

namespace {

constexpr std::size_t first_options_size = 48;

RingOptions options_of(const p2p_ring_options& given) {
    constexpr std::uint32_t known = P2P_RING_PLAYOUT | P2P_RING_FREE_RUNNING | P2P_RING_HOST;
    if ((given.flags & ~known) != 0 || given.reserved != 0)
        refuse("the ring's options have an unknown bit");
    RingOptions options{.frame_size = given.frame_size,
                        .start = given.start,
                        .flow = (given.flags & P2P_RING_FREE_RUNNING) != 0 ? Flow::free_running
                                                                           : Flow::credits,
                        .policy = enumerator(given.policy, WaitPolicy::interrupt, "wait policy")};
    if (given.slots != 0)
        options.slots = given.slots;
    if (given.in_flight != 0)
        options.in_flight = given.in_flight;
    if (given.credit_register != 0)
        options.credit_register = BusAddress{given.credit_register};
    return options;
}

template <typename Kind>
std::unique_ptr<Kind> make(const p2p_peer& peer, const char* gpu, const p2p_ring_options& given) {
    const RingOptions options = options_of(given);
    if ((given.flags & P2P_RING_HOST) != 0)
        return std::make_unique<Kind>(Kind::host(peer.peer, options));
    return std::make_unique<Kind>(peer.peer, gpu_for(peer, gpu), options);
}

bool next_captured(p2p_ring& ring, std::uint64_t timeout, p2p_frame& out) {
    auto frame = ring.capture->next(duration(timeout));
    if (!frame)
        return false;
    const std::chrono::nanoseconds time = frame->time().time_since_epoch();
    out = {frame->number(),
           frame->slot(),
           frame->data().data(),
           frame->data().size(),
           static_cast<std::uint64_t>(time.count()),
           frame->dropped_before()};
    const std::lock_guard lock(ring.mutex);
    ring.held.push_back(std::move(*frame));
    return true;
}

bool next_blank(p2p_ring& ring, std::uint64_t timeout, p2p_frame& out) {
    const auto frame = ring.playout->next(duration(timeout));
    if (frame)
        out = {frame->number, frame->slot, frame->data.data(), frame->data.size()};
    return frame.has_value();
}

/// Returns whether the frame was intact.
bool release(p2p_ring& ring, std::uint64_t number) {
    const std::lock_guard lock(ring.mutex);
    const auto found = std::find_if(ring.held.begin(), ring.held.end(),
                                    [&](const Frame& each) { return each.number() == number; });
    if (found == ring.held.end())
        refuse("frame " + std::to_string(number) + " is not held");
    const Frame frame = std::move(*found);
    ring.held.erase(found);
    return !frame.overwritten();
}

} // namespace

p2p_status p2p_ring_open(const p2p_peer* peer, const char* gpu, const p2p_ring_options* options,
                         p2p_ring** ring) {
    const auto body = [&] {
        const auto given = read_options(options, first_options_size, "p2p_ring_options");
        auto made = std::make_unique<p2p_ring>();
        if ((given.flags & P2P_RING_PLAYOUT) != 0)
            made->playout = make<PlayoutRing>(*peer, gpu, given);
        else
            made->capture = make<FrameRing>(*peer, gpu, given);
        made->held.reserve(options_of(given).slots);
        *ring = made.release();
    };
    return call(body, peer, options, ring);
}

p2p_status p2p_ring_set_stop(p2p_ring* ring, p2p_stop_function stop, void* data) {
    const auto body = [&] {
        const std::lock_guard lock(ring->mutex);
        ring->guard = ring->ring().start([](const Ring& /*ring*/) {}, stop_function(stop, data));
    };
    return call(body, ring);
}

p2p_status p2p_ring_export(const p2p_ring* ring, uint32_t slot, int* dmabuf) {
    const auto body = [&] {
        const std::span<const Pin> pins = ring->ring().pins();
        if (slot >= pins.size())
            refuse("the ring has no slot " + std::to_string(slot));
        *dmabuf = pins[slot].export_dmabuf();
    };
    return call(body, ring, dmabuf);
}

p2p_status p2p_ring_describe(const p2p_ring* ring, p2p_ring_info* info) {
    const auto body = [&] {
        const CaptureCounts counts = ring->capture
                                         ? ring->capture->counts()
                                         : CaptureCounts{.dropped = ring->playout->underruns()};
        const std::lock_guard lock(ring->mutex);
        const std::vector<BusAddress>& slots = ring->ring().slot_addresses();
        while (ring->addresses.size() < slots.size())
            ring->addresses.push_back(slots[ring->addresses.size()].value);
        *info = {.slot_addresses = ring->addresses.data(),
                 .slots = static_cast<std::uint32_t>(ring->addresses.size()),
                 .marker_address = ring->ring().marker_address().value,
                 .credit_address = ring->ring().credit_address().value,
                 .dropped = counts.dropped,
                 .overwritten = counts.overwritten};
    };
    return call(body, ring, info);
}

p2p_status p2p_ring_next(p2p_ring* ring, uint64_t timeout, p2p_frame* frame) {
    const auto body = [&] {
        if ((ring->capture ? next_captured : next_blank)(*ring, timeout, *frame))
            return P2P_OK;
        return ring->ring().cancelled() ? P2P_CANCELLED : P2P_TIMED_OUT;
    };
    return cancellable_call(body, ring, frame);
}

p2p_status p2p_ring_put(p2p_ring* ring, const p2p_frame* frame) {
    const auto body = [&] {
        const bool in_time = ring->capture ? release(*ring, frame->number)
                                           : ring->playout->submit({.number = frame->number});
        return in_time ? P2P_OK : P2P_OVERTAKEN;
    };
    return call(body, ring, frame);
}

p2p_status p2p_ring_drain(p2p_ring* ring, uint64_t timeout) {
    const auto body = [&] {
        if (!ring->playout)
            refuse("only a playout ring can be drained");
        return status_of(ring->playout->drain(duration(timeout)));
    };
    return cancellable_call(body, ring);
}

p2p_status p2p_ring_advance(const p2p_ring* ring, uint64_t frames) {
    return call([&] { ring->ring().advance(frames); }, ring);
}

p2p_status p2p_ring_fd(const p2p_ring* ring, int* fd) {
    return call([&] { *fd = ring->ring().fd(); }, ring, fd);
}

p2p_status p2p_ring_cancel(const p2p_ring* ring) {
    return call([&] { ring->ring().cancel(); }, ring);
}

void p2p_ring_close(p2p_ring* ring) { destroy(ring); }

void p2p_ring_abort(p2p_ring* ring) {
    if (ring)
        ring->ring().stop_card_on_release();
    destroy(ring);
}
