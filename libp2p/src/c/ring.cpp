// SPDX-License-Identifier: MIT
#include "c/ring.hpp"

#include "c/options.hpp"

#include <algorithm>

using namespace p2p;
using namespace p2p::detail::c;

RingRequest p2p::detail::c::request_of(const p2p_ring_options* options) {
    constexpr std::size_t first_size = 48;
    constexpr std::uint32_t known = P2P_RING_PLAYOUT | P2P_RING_FREE_RUNNING | P2P_RING_HOST;
    const auto given = read_options(options, first_size, "p2p_ring_options");
    if ((given.flags & ~known) != 0 || given.reserved != 0)
        refuse("the ring's options have an unknown bit");
    const Policy policy = policy_of(given.policy);
    RingRequest request = {
        {.frame_size = given.frame_size,
         .start = given.start,
         .flow = (given.flags & P2P_RING_FREE_RUNNING) != 0 ? Flow::free_running : Flow::credits,
         .policy = policy.policy},
        given.flags,
        std::make_unique<p2p_ring>()};
    if (given.slots != 0)
        request.options.slots = given.slots;
    if (given.in_flight != 0)
        request.options.in_flight = given.in_flight;
    if (given.credit_register != 0)
        request.options.credit_register = BusAddress{given.credit_register};
    request.handle->frame_size = given.frame_size;
    request.handle->interruptible = policy.interruptible;
    request.handle->held.reserve(std::min(request.options.slots, Ring::max_slots));
    return request;
}

namespace {

template <typename Kind>
std::unique_ptr<Kind> make(const p2p_peer& peer, const char* gpu, const RingRequest& request) {
    if ((request.flags & P2P_RING_HOST) != 0)
        return std::make_unique<Kind>(Kind::host(peer.peer, request.options));
    return std::make_unique<Kind>(peer.peer, gpu_for(peer, gpu), request.options);
}

bool next_queued(p2p_ring& ring, std::uint64_t timeout, p2p_frame& out) {
    auto frame = ring.stream->next(duration(timeout));
    if (!frame)
        return false;
    out = {frame->number(), frame->slot(), frame->data(), ring.frame_size};
    const std::lock_guard lock(ring.mutex);
    ring.queued.push_back(std::make_shared<StreamFrame>(std::move(*frame)));
    return true;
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

std::uint64_t number_of(const Frame& frame) { return frame.number(); }
std::uint64_t number_of(const std::shared_ptr<StreamFrame>& frame) { return frame->number(); }

template <typename Held>
auto find_frame(std::vector<Held>& frames, std::uint64_t number) {
    const auto found = std::find_if(frames.begin(), frames.end(),
                                    [&](const Held& each) { return number_of(each) == number; });
    if (found == frames.end())
        refuse("frame " + std::to_string(number) + " is not held");
    return found;
}

/// Returns whether the frame was intact.
bool put(p2p_ring& ring, std::uint64_t number) {
    if (ring.playout)
        return ring.playout->submit({.number = number});
    const std::lock_guard lock(ring.mutex);
    if (ring.stream) {
        ring.queued.erase(find_frame(ring.queued, number));
        ring.stream->check();
        return true;
    }
    const auto found = find_frame(ring.held, number);
    const Frame frame = std::move(*found);
    ring.held.erase(found);
    return !frame.overwritten();
}

} // namespace

p2p_status p2p_ring_open(const p2p_peer* peer, const char* gpu, const p2p_ring_options* options,
                         p2p_ring** ring) {
    const auto body = [&] {
        RingRequest request = request_of(options);
        if ((request.flags & P2P_RING_PLAYOUT) != 0)
            request.handle->playout = make<PlayoutRing>(*peer, gpu, request);
        else
            request.handle->capture = make<FrameRing>(*peer, gpu, request);
        *ring = request.handle.release();
    };
    return call(body, peer, options, ring);
}

p2p_status p2p_ring_open_buffers(const p2p_peer* peer, p2p_marker* marker,
                                 const uint64_t* addresses, const p2p_ring_options* options,
                                 p2p_ring** ring) {
    const auto body = [&] {
        Marker taken = std::move(std::unique_ptr<p2p_marker>(marker)->marker);
        RingRequest request = request_of(options);
        if (options->slots == 0 || options->slots > Ring::max_slots)
            refuse("`slots` must give the number of addresses, from 1 to 1024");
        std::vector<Slot> slots;
        for (const std::uint64_t address : std::span(addresses, options->slots))
            slots.push_back({{address}});
        if ((request.flags & P2P_RING_PLAYOUT) != 0)
            request.handle->playout =
                std::make_unique<PlayoutRing>(peer->peer, std::move(taken), slots, request.options);
        else
            request.handle->capture =
                std::make_unique<FrameRing>(peer->peer, std::move(taken), slots, request.options);
        *ring = request.handle.release();
    };
    return call(body, peer, marker, addresses, options, ring);
}

p2p_status p2p_ring_record_address(const p2p_ring* ring, uint64_t* address) {
    return call([&] { *address = ring->ring().record_address().value; }, ring, address);
}

p2p_status p2p_ring_record(p2p_ring* ring, const p2p_frame* frame, uint64_t timeout,
                           p2p_record* record) {
    const auto body = [&] {
        std::unique_lock lock(ring->mutex);
        if (!ring->stream) {
            *record = find_frame(ring->held, frame->number)->record();
            return P2P_OK;
        }
        const std::shared_ptr<StreamFrame> queued = *find_frame(ring->queued, frame->number);
        lock.unlock();
        const auto found = queued->record(duration(timeout));
        if (!found)
            return why_empty(*ring);
        *record = *found;
        return P2P_OK;
    };
    return waiting_call(body, ring, frame, record);
}

p2p_status p2p_ring_reset(p2p_ring* ring) {
    return call([&] { ring->ring().reset(); }, ring);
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
        CaptureCounts counts = ring->capture ? ring->capture->counts() : CaptureCounts{};
        if (ring->playout)
            counts.dropped = ring->playout->underruns();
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
        const auto next = ring->stream ? next_queued : ring->capture ? next_captured : next_blank;
        return next(*ring, timeout, *frame) ? P2P_OK : why_empty(*ring);
    };
    return waiting_call(body, ring, frame);
}

p2p_status p2p_ring_put(p2p_ring* ring, const p2p_frame* frame) {
    return call([&] { return put(*ring, frame->number) ? P2P_OK : P2P_OVERTAKEN; }, ring, frame);
}

p2p_status p2p_ring_drain(p2p_ring* ring, uint64_t timeout) {
    const auto body = [&] {
        if (ring->capture)
            refuse("only a playout ring or a stream ring can be drained");
        return status_of(ring->stream ? ring->stream->drain(duration(timeout))
                                      : ring->playout->drain(duration(timeout)));
    };
    return waiting_call(body, ring);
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
