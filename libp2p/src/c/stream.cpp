// SPDX-License-Identifier: MIT
#include "c/ring.hpp"

#include <p2p/stream.h>

using namespace p2p;
using namespace p2p::detail;
using namespace p2p::detail::c;

namespace {

RingCore& stream_of(const p2p_ring& ring) {
    if (ring.core->stream() == nullptr)
        refuse("the ring is not a stream ring");
    return *ring.core;
}

RingOptions with_stream(RingOptions options, const p2p_stream_options& given) {
    const bool mirrored = (given.flags & P2P_STREAM_MIRRORED) != 0;
    if ((given.flags & ~P2P_STREAM_MIRRORED) != 0 || given.reserved != 0)
        refuse("the stream's options have an unknown bit");
    if (mirrored && options.memory == StreamMemory::host)
        refuse("a ring cannot be both mirrored and in host memory");
    options.wait = enumerator(given.waiter, StreamWait::persistent, "waiter");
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
    return call({peer, options, stream, ring}, [&] {
        constexpr std::size_t first_size = 40;
        const auto given = read_options(stream, first_size, "p2p_stream_options");
        const GpuStream on(enumerator(given.api, GpuApi::opencl, "GPU runtime"), given.stream);
        *ring = handle_of(RingCore::open(peer->peer, with_stream(options_of(options), given), on),
                          options);
    });
}

p2p_status p2p_stream_describe(const p2p_ring* ring, p2p_stream_info* info) {
    return call({ring, info}, [&] {
        RingCore& core = stream_of(*ring);
        core.start_own_card(); // a persistent kernel may be all that ever waits
        const StreamInfo& stream = *core.stream();
        *info = {static_cast<std::uint32_t>(stream.waiter), stream.fallback_reason.c_str(),
                 stream.device_state, core.completed()};
    });
}

p2p_status p2p_stream_check(const p2p_ring* ring) {
    return call({ring}, [&] { stream_of(*ring).check(); });
}

p2p_status p2p_stream_replay(p2p_ring* ring, uint32_t frames, uint64_t timeout) {
    return waiting_call({ring}, timeout, [&](Patience& patience) {
        return stream_of(*ring).replay(frames, patience);
    });
}

p2p_status p2p_stream_run(p2p_ring* ring, p2p_ring* output, p2p_work_function work, void* data,
                          uint64_t frames, uint64_t duration, uint64_t* good) {
    return waiting_call({ring, good}, duration, [&](Patience& patience) {
        *good = 0;
        if (work == nullptr)
            refuse("the work function is null");
        const auto queue = [&](void* /*stream*/, const StreamSlot& in, const StreamSlot& out) {
            const p2p_slot from = {in.index, in.handle};
            const p2p_slot to = {out.index, out.handle};
            if (const int result = work(data, &from, output != nullptr ? &to : nullptr))
                throw Error(Reason::runtime_failed,
                            "the work function returned " + std::to_string(result),
                            "check the calls that it makes");
        };
        Run::whole(*ring->core, output != nullptr ? output->core.get() : nullptr, queue, frames,
                   patience, *good);
        return WaitStatus::reached;
    });
}

const char* p2p_stream_source() { return StreamRing::device_source(); }
