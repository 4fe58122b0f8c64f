// SPDX-License-Identifier: MIT
#pragma once

#include "c/call.hpp"
#include "marker/interruption.hpp"

#include <p2p/stream_ring.hpp>

struct p2p_ring {
    p2p_ring() = default;
    p2p_ring(const p2p_ring&) = delete;
    p2p_ring& operator=(const p2p_ring&) = delete;
    /// The stop function may still use the ring, and frames that were not put must not be played.
    ~p2p_ring() {
        guard.reset();
        if (stream && !queued.empty())
            stream->cancel();
    }

    [[nodiscard]] const p2p::Ring& ring() const {
        if (stream)
            return *stream;
        return capture ? static_cast<const p2p::Ring&>(*capture) : *playout;
    }

    // Exactly one of the three is set.
    std::unique_ptr<p2p::FrameRing> capture;
    std::unique_ptr<p2p::PlayoutRing> playout;
    std::unique_ptr<p2p::StreamRing> stream;
    std::uint64_t frame_size = 0;
    bool interruptible = false;

    mutable std::mutex mutex; // guards what follows
    /// This is filled on first use, because a ring whose addresses nobody knows closes at once.
    mutable std::vector<std::uint64_t> addresses;
    std::vector<p2p::Frame> held;
    /// The frames of a stream ring. A wait for a record shares one, so that it need not lock.
    std::vector<std::shared_ptr<p2p::StreamFrame>> queued;
    std::optional<p2p::StopGuard> guard;
};

namespace p2p::detail::c {

struct RingRequest {
    RingOptions options;
    std::uint32_t flags;
    /// The handle, which has no ring yet.
    std::unique_ptr<p2p_ring> handle;
};

/// Validates the options.
RingRequest request_of(const p2p_ring_options* options);

/// Runs a body that waits on a ring.
template <typename Body, typename... Pointers>
p2p_status waiting_call(Body body, const p2p_ring* ring, const Pointers*... pointers) {
    const Interruptible signals(ring != nullptr && ring->interruptible);
    return cancellable_call(body, ring, pointers...);
}

/// Returns the status of a wait that gave no result.
inline p2p_status why_empty(const p2p_ring& ring) {
    return ring.ring().cancelled() ? P2P_CANCELLED : P2P_TIMED_OUT;
}

} // namespace p2p::detail::c
