// SPDX-License-Identifier: MIT
#include "c/call.hpp"

using namespace p2p;
using namespace p2p::detail::c;

p2p_status p2p_marker_vram(const p2p_peer* peer, const char* gpu, uint64_t start,
                           p2p_marker** marker) {
    return call({peer, marker}, [&] {
        *marker = new p2p_marker{Marker::vram(peer->peer, gpu_for(*peer, gpu), start)};
    });
}

p2p_status p2p_marker_host(const p2p_peer* peer, uint64_t start, p2p_marker** marker) {
    return call({peer, marker}, [&] { *marker = new p2p_marker{Marker::host(peer->peer, start)}; });
}

p2p_status p2p_marker_address(const p2p_marker* marker, uint64_t* address) {
    return call({marker, address}, [&] { *address = marker->marker.address().value; });
}

p2p_status p2p_marker_count(const p2p_marker* marker, uint64_t* count) {
    return call({marker, count}, [&] { *count = marker->marker.count(); });
}

p2p_status p2p_marker_advance(const p2p_marker* marker, uint64_t count) {
    return call({marker}, [&] { marker->marker.advance(count); });
}

p2p_status p2p_marker_wait(const p2p_marker* marker, uint64_t count, uint64_t timeout,
                           uint32_t policy) {
    const detail::Interruptible signals((policy & P2P_WAIT_INTERRUPTIBLE) != 0);
    return cancellable_call({marker}, [&] {
        const WaitOptions options{policy_of(policy).policy};
        return status_of(marker->marker.wait(count, duration(timeout), options));
    });
}

void p2p_marker_close(p2p_marker* marker) { destroy(marker); }

void p2p_marker_abort(p2p_marker* marker) {
    if (marker)
        marker->marker.pin().stop_card_on_release();
    destroy(marker);
}
