// SPDX-License-Identifier: MIT
// How a ring starts, restarts and ends. It makes sure that the card has stopped before any of its
// memory is released.
#include "marker/state.hpp"
#include "ring/state.hpp"

#include <p2p/copy.hpp>

#include <map>

namespace p2p {
namespace detail {

namespace {

/// The newest ring for each credit register. A program may create a ring before it destroys the
/// previous one, which must then leave the register alone.
struct Registers {
    std::mutex mutex;
    std::map<std::uint64_t, const RingState*> users;

    /// Returns whether `ring` was the register's user.
    bool leave(const RingState& ring) {
        const std::scoped_lock lock(mutex);
        const auto found = users.find(ring.credit.address().value);
        if (found == users.end() || found->second != &ring)
            return false;
        users.erase(found);
        return true;
    }
};

/// The object is never destroyed, because other threads may close rings while the process exits.
Registers& registers() {
    static Registers& all = *new Registers;
    return all;
}

bool has_register(const RingState& ring) {
    return ring.credit.info().placement == Placement::window;
}

void note_stopped(RingState& ring) {
    try {
        const std::uint64_t frames = ring.finished();
        const std::scoped_lock lock(ring.mutex);
        ring.stopped_at = frames;
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): a revoked ring needs no stopping
    }
}

} // namespace

std::shared_ptr<RingState> closing_handle(std::shared_ptr<RingState> state) {
    RingState* const ring = state.get();
    return {ring, [state = std::move(state)](RingState* /*ring*/) mutable {
                std::exchange(state, nullptr)->close();
            }};
}

PinGroup RingState::group() const {
    PinGroup all = {{Access::shared_object(marker.pin()), Access::shared_object(credit)}, borrowed};
    for (const Pin& pin : pins)
        all.objects.push_back(Access::shared_object(pin));
    return all;
}

void RingState::claim_register() const {
    if (!has_register(*this))
        return;
    const std::scoped_lock lock(registers().mutex);
    registers().users[credit.address().value] = this;
}

void RingState::close() noexcept {
    if (!owner.is_this_process())
        return;
    before_stop(true);
    stop_player();
    if (stopper) {
        stopper->run_quietly();
    } else if (std::uncaught_exceptions() > exceptions_at_start && revealed) {
        // The exception has probably skipped the application's code that stops the card.
        must_stop = true;
        try {
            group().stop_card();
            must_stop = false;
            note_stopped(*this);
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the release tries again
        }
    }
}

void RingState::look_before_release(bool owns_credit) {
    const std::uint64_t frames = finished();
    if (lead == 0 && owns_credit) {
        write_credit(direction == Direction::capture ? frames - slots.size() : frames);
        // A card that has run out of credit is silent, but it keeps reading the index. If that page
        // were reused, the card could find new credit in it.
        Access::object(credit).linger = !has_register(*this);
    }
    if (stopped_at == frames || !Access::object(credit).in_kernel())
        return;

    std::vector<std::span<std::byte>> buffers;
    if (advanced && direction == Direction::capture) {
        for (const Pin& pin : pins)
            buffers.push_back(pin.map());
    }
    if (activity.continues(marker, buffers))
        group().stop_card();
}

RingState::~RingState() {
    const bool owns_credit = !has_register(*this) || registers().leave(*this);
    if (!owner.is_this_process())
        return;
    const NoCancel no_cancel;
    try {
        if (must_stop)
            group().stop_card();
        else if (revealed)
            look_before_release(owns_credit);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): revoking the marker stopped the card
    } catch (const std::bad_alloc&) {
        marker.pin().stop_card_on_release();
        for (const Pin& pin : pins)
            pin.stop_card_on_release();
    }
}

} // namespace detail

StopGuard Ring::start(const std::function<void(const Ring&)>& start_card,
                      StopFunction stop_card) const {
    state_->before_start();
    // The ring outlives every call of this function, because closing the ring calls it.
    const auto stop = [&ring = *state_, stop_card = std::move(stop_card)] {
        ring.before_stop(false);
        ring.stop_player();
        if (!stop_card())
            return false;
        detail::note_stopped(ring);
        return true;
    };
    auto stopper = std::make_shared<detail::Stopper>(state_->group(), stop);

    std::unique_lock lock(state_->mutex);
    const auto earlier = state_->stopper;
    lock.unlock();
    const bool idle = !earlier || earlier->has_run();
    lock.lock();
    if (!idle || state_->stopper != earlier)
        throw Error(Reason::bad_argument, "the ring already has a stop function",
                    "stop the card through its guard before you start it again");
    state_->stopper = stopper;
    state_->stopped_at.reset();
    state_->player_due = state_->player.has_value();
    lock.unlock();

    StopGuard guard = detail::Access::guard(std::move(stopper));
    start_card(*this);
    state_->play();
    return guard;
}

void Ring::reset() const {
    detail::RingState& ring = *state_;
    if (ring.holds_frames())
        throw Error(Reason::bad_argument, "the ring cannot be reset while a frame is held",
                    "release or submit every frame first");
    if (ring.stopper && !ring.stopper->run())
        throw Error(Reason::peer_stopped, "the stop function failed, so gpup2p stopped the card",
                    "restart the card, and create a new ring");
    ring.stop_player();
    ring.before_reset();
    static_cast<void>(ring.finished()); // throws if the ring is revoked

    detail::Access::state(ring.marker).rewind(ring.start);
    if (ring.slots.size() <= P2P_RECORD_SLOTS)
        copy_to_mapping(ring.records(), std::vector<std::byte>(ring.records().size()));
    ring.write_credit(0);
    ring.stop = {};
    ring.wait_options.stop = ring.stop.get_token();
    ring.activity = {};
    ring.stopper = nullptr;
    ring.stopped_at.reset();
    ring.player_due = ring.player.has_value();
    ring.rewind();
}

void Ring::stop_card_on_release() const { state_->must_stop = true; }

} // namespace p2p
