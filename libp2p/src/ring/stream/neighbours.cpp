// SPDX-License-Identifier: MIT
#include "ring/stream/neighbours.hpp"

namespace p2p::detail {

namespace {

using Everyone = Locked<std::vector<Neighbour*>>;

/// Returns false if the gate has no follower with the address `from`.
bool replace_follower(const Gate& gate, std::uint64_t from, std::uint64_t to) {
    const std::span followers(gate.page().followers);
    const auto found = std::ranges::find(followers, from);
    if (found != followers.end())
        std::atomic_ref(*found).store(to);
    return found != followers.end();
}

} // namespace

Neighbour::Neighbour(Runtime& runtime, const Gate& gate, bool plays_out)
    : stream_(runtime.identity()), gate_(gate), plays_out_(plays_out) {
    try {
        const Everyone everyone;
        everyone->push_back(this);
        for (Neighbour* const other : *everyone) {
            if (other != this && other->stream_ == stream_)
                other->lead(*this, runtime);
        }
    } catch (...) {
        leave();
        throw;
    }
}

void Neighbour::begin_leading(Runtime& runtime) {
    const Everyone everyone;
    if (std::exchange(has_gates_, true))
        return;
    try {
        for (Neighbour* const other : *everyone) {
            if (other != this && other->stream_ == stream_)
                lead(*other, runtime);
        }
    } catch (...) {
        has_gates_ = false;
        std::ranges::fill(gate_.page().followers, 0);
        throw;
    }
}

void Neighbour::lead(Neighbour& follower, Runtime& runtime) {
    if (!has_gates_ || !follower.plays_out_)
        return;
    if (follower.status_words_.empty())
        follower.status_words_ = follower.gate_.status_words(runtime);
    for (const std::uint64_t word : follower.status_words_) {
        if (!replace_follower(gate_, 0, word))
            throw Error(Reason::object_limit,
                        "a stream on which the GPU waits has room for " +
                            std::to_string(P2P_FOLLOWERS / 2) + " playout rings",
                        "spread the rings over more streams");
    }
}

void Neighbour::report_for_leaders() const {
    const Everyone everyone;
    for (Neighbour* const other : *everyone) {
        if (other->stream_ == stream_ && other->has_gates_ && other->gate_.status() != 0)
            other->is_reported = true;
    }
}

bool Neighbour::leave() noexcept {
    const Everyone everyone;
    std::erase(*everyone, this);
    bool was_led = false;
    for (const Neighbour* const other : *everyone) {
        for (const std::uint64_t word : status_words_)
            was_led |= other->stream_ == stream_ && replace_follower(other->gate_, word, 0);
    }
    return was_led;
}

} // namespace p2p::detail
