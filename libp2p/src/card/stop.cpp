// SPDX-License-Identifier: MIT
#include "card/stop.hpp"

#include <algorithm>
#include <map>

namespace p2p {

using namespace detail;

void PinGroup::stop_card() const noexcept {
    try {
        // A request spares only the pins of its own connection, so each connection makes one.
        std::map<const void*, std::pair<Object*, std::vector<std::uint32_t>>> requests;
        requests[objects.front()->connection].second = borrowed;
        for (const auto& object : objects) {
            auto& [sender, handles] = requests[object->connection];
            sender = object.get();
            handles.push_back(object->info.handle);
        }
        bool confirmed = true;
        for (const auto& [connection, request] : requests)
            confirmed = request.first->stop_dma(request.second) && confirmed;
        confirm(confirmed);
    } catch (const std::exception&) {
        // A release needs no memory, so it cannot fail in the same way.
        for (const auto& object : objects)
            object->stop_card_on_release = true;
    }
}

void PinGroup::confirm(bool stopped) const noexcept {
    std::shared_ptr<Confirmation> confirmation;
    try {
        if (stopped)
            confirmation = std::make_shared<Confirmation>(objects);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the memory is then kept
    }
    for (const auto& object : objects)
        object->confirm(confirmation);
}

bool Stopper::run() {
    // Check this before locking, because a forked child may have a copy of a locked mutex.
    if (!owner_.is_this_process())
        return true;
    const NoCancel no_cancel;
    const std::scoped_lock lock(mutex_);
    if (!function_)
        return succeeded_;
    const PinGroup pins = std::move(pins_);
    const StopFunction function = *std::exchange(function_, std::nullopt);
    owner_.release();
    // If the creator was killed, gpup2p has stopped the card, which may have a new user by now.
    if (!owner_.is_creator() && pins.objects.front()->revoked() == Reason::abandoned)
        return true;
    succeeded_ = false;
    try {
        succeeded_ = function();
    } catch (...) {
        pins.stop_card();
        throw;
    }
    if (!succeeded_)
        pins.stop_card();
    return succeeded_;
}

void Stopper::end_scope() noexcept try {
    if (prelude_ && owner_.is_this_process() && (std::scoped_lock(mutex_), function_.has_value()))
        prelude_();
    run();
} catch (...) { // NOLINT(bugprone-empty-catch): gpup2p has stopped the card instead
}

StopGuard::StopGuard(const std::shared_ptr<Stopper>& stopper)
    : stopper_(stopper.get(), [stopper](Stopper* /*same*/) noexcept { stopper->end_scope(); }) {}

StopGuard::StopGuard(const std::vector<std::reference_wrapper<const Pin>>& pins,
                     StopFunction stop) {
    if (pins.empty())
        throw Error(Reason::bad_argument, "a guard has no pins", "give it at least one");
    PinGroup group;
    for (const Pin& pin : pins)
        group.objects.push_back(Access::shared_object(pin));

    const auto is_marker = [](const auto& object) { return object->info.marker; };
    if (std::ranges::count_if(group.objects, is_marker) == 1) {
        Object& marker = **std::ranges::find_if(group.objects, is_marker);
        for (const auto& object : group.objects) {
            if (!is_marker(object) && object->card == marker.card)
                marker.depend_on(object->info.handle);
        }
    }
    group.confirm(false);
    auto stop_and_confirm = [group, stop = std::move(stop)] {
        const bool stopped = stop();
        group.confirm(stopped);
        return stopped;
    };
    *this = StopGuard(std::make_shared<Stopper>(std::move(group), std::move(stop_and_confirm)));
}

bool StopGuard::stop() const { return !stopper_ || stopper_->run(); }

} // namespace p2p
