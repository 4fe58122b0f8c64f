// SPDX-License-Identifier: MIT
#include "marker/state.hpp"
#include "ring/state.hpp"

#include <p2p/copy.hpp>
#include <p2p/internal/fence.hpp>

#include <algorithm>

namespace p2p {
namespace detail {
namespace {

/// Throws if the options are not valid. Returns the value for RingState::lead.
std::uint32_t validate(std::size_t slots, const RingOptions& options) {
    if (slots == 0 || slots > Ring::max_slots)
        throw Error(Reason::bad_argument, "a ring cannot have " + std::to_string(slots) + " slots",
                    "give it 1 to " + std::to_string(Ring::max_slots));
    if (options.credit_register && options.credit_register->value % sizeof(std::uint32_t) != 0)
        throw Error(Reason::bad_argument,
                    "the credit register " + to_string(*options.credit_register) + " is unaligned",
                    "place it at a multiple of 4 bytes");
    if (options.flow == Flow::credits)
        return 0;
    if (options.in_flight == 0 || options.in_flight >= slots)
        throw Error(Reason::bad_argument,
                    "a free-running ring of " + std::to_string(slots) + " slots cannot have " +
                        std::to_string(options.in_flight) + " frames in flight",
                    "give it at least one frame in flight, and more slots than that");
    return options.in_flight;
}

Pin pin_credit_word(const Peer& peer, const RingOptions& options) {
    constexpr std::size_t size = sizeof(std::uint32_t);
    return options.credit_register
               ? Pin::window(peer, *options.credit_register, size, Caching::uncached)
               : Pin::host(peer, size);
}

/// Returns the handles of the live pins that contain the slots. Throws if a slot has none.
std::vector<std::uint32_t> pins_of(const Peer& peer, const std::vector<Slot>& slots) {
    std::vector<BusAddress> addresses;
    addresses.reserve(slots.size());
    for (const Slot& slot : slots)
        addresses.push_back(slot.address);
    std::ranges::sort(addresses);

    std::vector<bool> found(addresses.size());
    std::vector<std::uint32_t> handles;
    for (const PinInfo& pin : peer.pins()) {
        if (pin.revoked != Reason::none || !is_in_lineage(pid_t(pin.pid)))
            continue;
        bool has_slot = false;
        for (const Segment& segment : pin.segments) {
            for (auto at = std::ranges::lower_bound(addresses, segment.address);
                 at != addresses.end() && at->value - segment.address.value < segment.size; ++at)
                found[at - addresses.begin()] = has_slot = true;
        }
        if (has_slot)
            handles.push_back(pin.handle);
    }
    if (const auto missing = std::find(found.begin(), found.end(), false); missing != found.end())
        throw Error(Reason::not_pinned, "this process has not pinned the slot at " +
                                            to_string(addresses[missing - found.begin()]) +
                                            " for " + peer.name());
    return handles;
}

/// Makes the loss of any part of the ring revoke its marker, which is all that a wait looks at.
void tie_together(const RingState& ring) {
    ring.marker.depend_on(ring.credit);
    for (const Pin& pin : ring.pins)
        ring.marker.depend_on(pin);
    for (const std::uint32_t handle : ring.borrowed) {
        try {
            Access::object(ring.marker.pin()).depend_on(handle);
        } catch (const Error& error) {
            // Another pin of the same memory may have been released since it was listed.
            if (error.reason() != Reason::bad_handle && error.reason() != Reason::released)
                throw;
        }
    }
}

} // namespace

// The card sees only the low 32 bits, so drop the others if the 64-bit count could wrap.
std::uint64_t first_count(std::uint64_t start) {
    constexpr std::uint64_t last_safe = std::uint64_t{3} << 62U;
    return start > last_safe ? static_cast<std::uint32_t>(start) : start;
}

void check_options(const RingOptions& options) {
    validate(options.slots, options);
    if (options.frame_size == 0)
        throw Error(Reason::bad_range, "the ring's frame size is 0", "set frame_size");
    check_size(options.frame_size);
}

RingMemory RingMemory::allocate(const Peer& peer, const Gpu* gpu, const RingOptions& options) {
    check_options(options);
    std::vector<Pin> pins;
    std::vector<Slot> slots;
    for (std::uint32_t i = 0; i < options.slots; ++i) {
        const Pin& pin = pins.emplace_back(gpu ? Pin::vram(peer, *gpu, options.frame_size)
                                               : Pin::host(peer, options.frame_size));
        slots.push_back({pin.address(), pin.map().first(options.frame_size)});
    }
    const std::uint64_t start = first_count(options.start);
    return {gpu ? Marker::vram(peer, *gpu, start) : Marker::host(peer, start), std::move(slots),
            std::move(pins), std::nullopt, gpu != nullptr};
}

RingState::RingState(const Peer& peer, RingMemory memory, const RingOptions& options, Direction way)
    : direction(way), marker(std::move(memory.marker)), slots(std::move(memory.slots)),
      pins(std::move(memory.pins)),
      borrowed(pins.empty() ? pins_of(peer, slots) : std::vector<std::uint32_t>()),
      start(marker.count()), lead(validate(slots.size(), options)),
      credit(memory.credit ? std::move(*memory.credit) : pin_credit_word(peer, options)),
      credit_word(reinterpret_cast<volatile std::uint32_t*>(credit.map().data())),
      wait_options{options.policy, stop.get_token()}, revealed(pins.empty()) {
    for (const Slot& slot : slots)
        addresses.push_back(slot.address);
    tie_together(*this);
    if (is_software(peer) && !pins.empty() &&
        (memory.plays_by_default || software::Player::is_requested())) {
        player.emplace(software::Player::Setup{addresses, options.frame_size, marker.address(),
                                               credit.address(), static_cast<std::uint32_t>(start),
                                               way == Direction::playout, lead != 0});
        player_due = true;
    }
    claim_register();
    write_credit(0);
}

void RingState::play() {
    if (!player_due.load(std::memory_order_relaxed))
        return;
    const std::lock_guard lock(mutex);
    if (player_due.exchange(false) && player)
        player->begin(finished());
}

void RingState::stop_player() {
    const std::lock_guard lock(mutex);
    player_due = false;
    if (player)
        player->end();
}

WaitStatus RingState::wait(std::uint64_t frames, std::chrono::nanoseconds timeout,
                           const WaitOptions& options) {
    if (stop.stop_requested())
        return WaitStatus::cancelled;
    play();
    const WaitStatus status = marker.wait(start + frames, timeout, options);
    if (status == WaitStatus::timed_out && timeout.count() > 0) {
        const std::lock_guard lock(mutex);
        activity.note_timeout();
    }
    return status;
}

void RingState::check_marker() const {
    // Read the marker first, because the index only grows.
    const std::uint64_t frames = Access::state(marker).count - start;
    const std::uint64_t index = credited;
    if (lead == 0 && frames > index + (direction == Direction::capture ? slots.size() : 0))
        throw overrun(frames, index);
}

Error RingState::overrun(std::uint64_t frames, std::uint64_t index) const {
    const std::uint64_t limit = index + (direction == Direction::capture ? slots.size() : 0);
    const auto word = [&](std::uint64_t count) {
        return std::to_string(static_cast<std::uint32_t>(start + count));
    };
    return {Reason::bad_marker, "the marker is " + word(frames) +
                                    ", but the card's credit allows at most " + word(limit)};
}

std::span<std::byte> RingState::records() const {
    if (slots.size() > P2P_RECORD_SLOTS)
        throw Error(Reason::bad_range,
                    "a ring of " + std::to_string(slots.size()) + " slots has no room for records",
                    "give it at most " + std::to_string(P2P_RECORD_SLOTS) + " slots");
    return marker.pin().map().subspan(P2P_RECORD_OFFSET, slots.size() * sizeof(p2p_record));
}

p2p_record RingState::read_record(std::uint32_t slot) const {
    p2p_record record = {};
    copy_from_mapping(std::as_writable_bytes(std::span(&record, 1)),
                      records().subspan(slot * sizeof record, sizeof record));
    return record;
}

void RingState::write_credit(std::uint64_t frames) {
    credited.store(frames, std::memory_order_relaxed);
    device_fence();
    __atomic_store_n(credit_word, static_cast<std::uint32_t>(start + frames), __ATOMIC_RELEASE);
}

void RingState::expect(std::uint64_t frames) {
    expected = frames;
    if (polled)
        marker.arm(stop.stop_requested() ? start : start + frames);
}

} // namespace detail

namespace {

detail::RingState& reveal(detail::RingState& state) {
    state.revealed.store(true, std::memory_order_relaxed);
    return state;
}

} // namespace

const std::vector<BusAddress>& Ring::slot_addresses() const { return reveal(*state_).addresses; }
BusAddress Ring::credit_address() const { return reveal(*state_).credit.address(); }

BusAddress Ring::record_address() const {
    static_cast<void>(state_->records());
    return marker_address() + P2P_RECORD_OFFSET;
}

const Marker& Ring::marker() const { return reveal(*state_).marker; }
std::span<const Pin> Ring::pins() const { return reveal(*state_).pins; }
bool Ring::cancelled() const { return state_->stop.stop_requested(); }

void Ring::advance(std::uint64_t frames) const {
    const std::lock_guard lock(state_->mutex);
    state_->advanced = true;
    // Completions may be reported out of order, and the marker must never move backwards.
    if (frames > state_->finished())
        state_->marker.advance(state_->start + frames);
}

void Ring::cancel() const {
    state_->on_cancel();
    state_->stop.request_stop();
    const std::lock_guard lock(state_->mutex);
    state_->expect(state_->expected);
}

int Ring::fd() const {
    state_->play();
    const std::lock_guard lock(state_->mutex);
    if (!state_->polled) {
        state_->polled = true;
        state_->expect(state_->expected);
    }
    return state_->marker.fd();
}

} // namespace p2p
