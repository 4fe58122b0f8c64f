// SPDX-License-Identifier: MIT
#include "c/options.hpp"
#include "c/ring.hpp"

#include <p2p/stream.h>

using namespace p2p;
using namespace p2p::detail::c;

namespace {

StreamRing& stream_of(const p2p_ring& ring) {
    if (!ring.stream)
        refuse("the ring is not a stream ring");
    return *ring.stream;
}

StreamOptions options_of(const RingRequest& request, const p2p_stream_options& given) {
    const bool mirrored = (given.flags & P2P_STREAM_MIRRORED) != 0;
    const bool host = (request.flags & P2P_RING_HOST) != 0;
    if ((given.flags & ~P2P_STREAM_MIRRORED) != 0 || given.reserved != 0)
        refuse("the stream's options have an unknown bit");
    if (mirrored && host)
        refuse("a ring cannot be both mirrored and in host memory");
    if (request.options.flow != Flow::credits)
        refuse("a stream ring cannot be free-running");
    StreamOptions options = {.frame_size = request.options.frame_size,
                             .slots = request.options.slots,
                             .direction = (request.flags & P2P_RING_PLAYOUT) != 0
                                              ? Direction::playout
                                              : Direction::capture,
                             .wait = enumerator(given.waiter, StreamWait::persistent, "waiter"),
                             .memory = host ? StreamMemory::host : StreamMemory::vram,
                             .policy = request.options.policy,
                             .start = request.options.start,
                             .credit_register = request.options.credit_register};
    if (mirrored)
        options.memory = StreamMemory::mirrored;
    if (given.timeout != 0)
        options.timeout = duration(given.timeout);
    if (given.ahead != 0)
        options.ahead = given.ahead;
    return options;
}

} // namespace

p2p_status p2p_stream_open(const p2p_peer* peer, const p2p_ring_options* options,
                           const p2p_stream_options* stream, p2p_ring** ring) {
    const auto body = [&] {
        constexpr std::size_t first_size = 40;
        RingRequest request = request_of(options);
        const auto given = read_options(stream, first_size, "p2p_stream_options");
        const GpuStream on(enumerator(given.api, GpuApi::opencl, "GPU runtime"), given.stream);
        request.handle->stream =
            std::make_unique<StreamRing>(peer->peer, on, options_of(request, given));
        *ring = request.handle.release();
    };
    return call(body, peer, options, stream, ring);
}

p2p_status p2p_stream_describe(const p2p_ring* ring, p2p_stream_info* info) {
    const auto body = [&] {
        const StreamRing& stream = stream_of(*ring);
        *info = {static_cast<std::uint32_t>(stream.waiter()), stream.fallback_reason().c_str(),
                 stream.device(), stream.completed()};
    };
    return call(body, ring, info);
}

p2p_status p2p_stream_check(const p2p_ring* ring) {
    return call([&] { stream_of(*ring).check(); }, ring);
}

p2p_status p2p_stream_replay(p2p_ring* ring, uint32_t frames, uint64_t timeout) {
    const auto body = [&] {
        return stream_of(*ring).replay(frames, duration(timeout)) ? P2P_OK : why_empty(*ring);
    };
    return waiting_call(body, ring);
}

const char* p2p_stream_source() { return StreamRing::device_source(); }
