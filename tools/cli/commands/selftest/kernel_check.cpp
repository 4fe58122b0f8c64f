// SPDX-License-Identifier: MIT
// Checks the whole path of a frame, from the signal to a GPU kernel that reads the data. The
// runtime flushes its caches so often here that this cannot detect a missing flush. cache_check.cpp
// tests that.
#include "session.hpp"

#include <p2p/copy.hpp>

namespace cli::selftest {

using namespace std::chrono_literals;

std::string check_kernel_reads(const Session& session, unsigned rounds) {
    cl_command_queue reader = session.reader.get();
    cl_command_queue writer = session.second.get();
    const auto wait_signal = EXTENSION(session, clEnqueueWaitSignalAMD);
    const auto write_signal = EXTENSION(session, clEnqueueWriteSignalAMD);

    // Writes to the alias reach the surface through the BAR, and the runtime does not know of them.
    const Buffer surface = session.context.buffer(CL_MEM_BUS_ADDRESSABLE_AMD, frame_size);
    cl_mem frame = surface.get();
    cl_bus_address_amd addresses = {};
    cl::check(EXTENSION(session, clEnqueueMakeBuffersResidentAMD)(reader, 1, &frame, CL_TRUE,
                                                                  &addresses, 0, nullptr, nullptr),
              "make a buffer resident");
    const Buffer alias =
        session.context.buffer(CL_MEM_EXTERNAL_PHYSICAL_AMD, frame_size, &addresses);
    const Buffer counter = session.counter();

    for (cl_uint round = 1; round <= rounds; ++round) {
        check_command(wait_signal(reader, frame, round, 0, nullptr, nullptr));
        session.count_stale(surface, round, counter);
        check_command(cl::loader().clFlush(reader));

        check_command(cl::loader().clEnqueueWriteBuffer(writer, alias.get(), CL_TRUE, 0, frame_size,
                                                        frame_of(round).data(), 0, nullptr,
                                                        nullptr));
        check_command(write_signal(writer, alias.get(), round, 0, 0, nullptr, nullptr));
        check_command(cl::loader().clFinish(writer));

        if (const cl_uint stale = session.read(counter); stale != 0)
            throw std::runtime_error("the kernel read " + std::to_string(stale) +
                                     " stale words in frame " + std::to_string(round));
    }

    // As a control, check against a frame that was never sent. A runtime that did not run the
    // kernel at all would also have counted no stale words above.
    const cl_uint never_sent = 0;
    session.count_stale(surface, never_sent, counter, 1);
    if (session.read(counter) != 1)
        throw std::runtime_error("the kernel did not notice a wrong frame");

    return std::to_string(rounds) + " frames, none stale, on " +
           session.device.text(CL_DEVICE_NAME) + " " + session.device.text(CL_DRIVER_VERSION);
}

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
