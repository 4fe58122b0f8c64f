// SPDX-License-Identifier: MIT
// Decides whether a pin's memory may be freed at its release.
#include "link/link.hpp"

namespace p2p::detail {

namespace {

std::uint32_t word_of(Object& marker) {
    return __atomic_load_n(reinterpret_cast<std::uint32_t*>(marker.map().data()), __ATOMIC_ACQUIRE);
}

} // namespace

Confirmation::Confirmation(std::span<const std::shared_ptr<Object>> group) {
    for (const auto& object : group) {
        if (object->info.marker)
            readings_.push_back({object.get(), object, word_of(*object)});
    }
}

bool Confirmation::holds_for(Object& released) {
    for (const Reading& reading : readings_) {
        // A marker that was released earlier has been read then.
        const std::shared_ptr<Object> other = reading.alive.lock();
        Object* const marker = reading.marker == &released ? &released : other.get();
        if (marker != nullptr && word_of(*marker) != reading.word)
            lapsed_ = true;
    }
    return !lapsed_;
}

void Object::confirm(std::shared_ptr<Confirmation> confirmation) {
    const std::scoped_lock lock(confirmation_mutex_);
    confirmation_ = std::move(confirmation);
}

void Object::confirm_unused() {
    confirm(std::make_shared<Confirmation>(std::span<const std::shared_ptr<Object>>()));
}

bool Object::is_idle() { return confirmation_ && confirmation_->holds_for(*this); }

} // namespace p2p::detail
