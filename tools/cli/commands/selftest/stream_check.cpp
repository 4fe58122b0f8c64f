// SPDX-License-Identifier: MIT
#include "session.hpp"

#include <p2p/copy.hpp>

namespace cli::selftest {

using namespace std::chrono_literals;

p2p::StreamRing open_ring(const Session& session, const Subject& subject,
                          p2p::RingOptions options) try {
    if (!session.device.is(CL_DEVICE_TYPE_GPU))
        throw Unavailable("the kernels run on a CPU");
    options.slots = 1;
    options.timeout = 60s;
    return {subject.peer, session.reader.get(), options};
} catch (const p2p::Error& error) {
    if (error.reason() == p2p::Reason::unsupported)
        throw Unavailable(std::string(error.cause()));
    throw;
}

std::string check_gpu_wait(const Session& session, const Subject& subject) {
    const Buffer counter = session.counter();
    // The marker wraps around halfway. Each frame lands on the lines that the last kernel cached.
    p2p::StreamRing ring = open_ring(session, subject,
                                     {.frame_size = frame_size,
                                      .wait = p2p::StreamWait::gpu,
                                      .start = (1ULL << 32U) - subject.rounds / 2});
    const auto running = ring.start([](const p2p::Ring&) {}, [] {});
    for (cl_uint round = 1; round <= subject.rounds; ++round) {
        if (const auto frame = ring.next())
            session.count_stale(Buffer(frame->mem(), [](cl_mem) {}), round, counter);
        const std::vector<std::uint32_t> words = frame_of(round);
        p2p::copy_to_mapping(ring.pins()[0].map(), std::as_bytes(std::span(words)));
        ring.advance(round);
        ring.drain();
    }
    if (const cl_uint stale = session.read(counter); stale != 0)
        throw std::runtime_error("kernels read " + std::to_string(stale) +
                                 " stale words although the GPU passed the trial");
    return std::to_string(subject.rounds) + " frames, none stale, with no CPU in the path";
}

} // namespace cli::selftest
