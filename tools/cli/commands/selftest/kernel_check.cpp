// SPDX-License-Identifier: MIT
// Checks the whole path of a frame, from the signal to a GPU kernel that reads the data. The
// runtime flushes its caches so often here that this cannot detect a missing flush. cache_check.cpp
// tests that.
#include "session.hpp"

namespace cli::selftest {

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

    return std::to_string(rounds) + " frames, none stale, on " + session.describe();
}

} // namespace cli::selftest
