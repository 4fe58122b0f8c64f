// SPDX-License-Identifier: MIT
#include "fence.hpp"
#include "ring/state.hpp"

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

} // namespace

RingMemory RingMemory::allocate(const Peer& peer, const Gpu* gpu, const RingOptions& options) {
    validate(options.slots, options);
    if (options.frame_size == 0)
        throw Error(Reason::bad_range, "the ring's frame size is 0", "set frame_size");
    std::vector<Pin> pins;
    std::vector<Slot> slots;
    for (std::uint32_t i = 0; i < options.slots; ++i) {
        const Pin& pin = pins.emplace_back(gpu ? Pin::vram(peer, *gpu, options.frame_size)
                                               : Pin::host(peer, options.frame_size));
        slots.push_back({pin.address(), pin.map().first(options.frame_size)});
    }
    return {gpu ? Marker::vram(peer, *gpu, options.start) : Marker::host(peer, options.start),
            std::move(slots), std::move(pins)};
}

RingState::RingState(const Peer& peer, RingMemory memory, const RingOptions& options)
    : marker(std::move(memory.marker)), slots(std::move(memory.slots)),
      pins(std::move(memory.pins)), start(marker.count()), lead(validate(slots.size(), options)),
      credit(pin_credit_word(peer, options)),
      credit_word(reinterpret_cast<volatile std::uint32_t*>(credit.map().data())),
      wait_options{options.policy, stop.get_token()} {
    for (const Slot& slot : slots)
        addresses.push_back(slot.address);
    write_credit(0);
}

RingState::~RingState() {
    // An exception is unwinding the stack, so the application has probably not stopped the card's
    // DMA.
    if (std::uncaught_exceptions() > exceptions_at_start)
        stop_card_on_release();
}

void RingState::stop_card_on_release() const {
    credit.stop_card_on_release();
    marker.pin().stop_card_on_release();
    for (const Pin& pin : pins)
        pin.stop_card_on_release();
}

WaitStatus RingState::wait(std::uint64_t frames, std::chrono::nanoseconds timeout) const {
    if (stop.stop_requested())
        return WaitStatus::cancelled;
    return marker.wait(start + frames, timeout, wait_options);
}

void RingState::write_credit(std::uint64_t frames) const {
    device_fence();
    __atomic_store_n(credit_word, static_cast<std::uint32_t>(start + frames), __ATOMIC_RELEASE);
}

void RingState::expect(std::uint64_t frames) {
    expected = frames;
    if (polled)
        marker.arm(stop.stop_requested() ? start : start + frames);
}

} // namespace detail

const std::vector<BusAddress>& Ring::slot_addresses() const { return state_->addresses; }
BusAddress Ring::credit_address() const { return state_->credit.address(); }
const Marker& Ring::marker() const { return state_->marker; }
std::span<const Pin> Ring::pins() const { return state_->pins; }
bool Ring::cancelled() const { return state_->stop.stop_requested(); }
void Ring::stop_card_on_release() const { state_->stop_card_on_release(); }

void Ring::advance(std::uint64_t frames) const {
    const std::lock_guard lock(state_->mutex);
    // Completions may be reported out of order, and the marker must never move backwards.
    if (frames > state_->finished())
        state_->marker.advance(state_->start + frames);
}

void Ring::cancel() const {
    state_->stop.request_stop();
    const std::lock_guard lock(state_->mutex);
    state_->expect(state_->expected);
}

int Ring::fd() const {
    const std::lock_guard lock(state_->mutex);
    if (!state_->polled) {
        state_->polled = true;
        state_->expect(state_->expected);
    }
    return state_->marker.fd();
}

} // namespace p2p
