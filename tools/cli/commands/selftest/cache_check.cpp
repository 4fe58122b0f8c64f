// SPDX-License-Identifier: MIT
// Checks that a wait flushes the GPU's caches. Runtimes flush the caches anyway whenever the host
// waits for a kernel to finish, which would hide a missing flush. So one GPU kernel (the holder)
// reads the old frame into the cache and keeps running. Meanwhile the CPU writes a new frame, and a
// kernel in another queue reads it.
#include "session.hpp"

#include <p2p/copy.hpp>

#include <cstring>
#include <optional>
#include <utility>

namespace cli::selftest {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

class Trials {
public:
    explicit Trials(const Session& session)
        : session_(session), frame_(session.context.buffer(CL_MEM_BUS_ADDRESSABLE_AMD, frame_size)),
          counter_(session.counter()), unread_(session.counter()),
          hold_(session.kernel("hold_frame")), mailbox_(session.mailbox()) {
        cl_int status = CL_SUCCESS;
        // The layer maps the buffer in place. It stays mapped, because an unmap would invalidate
        // the caches.
        void* mapped = cl::loader().clEnqueueMapBuffer(session.reader.get(), frame_.get(), CL_TRUE,
                                                       CL_MAP_WRITE, 0, frame_size, 0, nullptr,
                                                       nullptr, &status);
        cl::check(status, "map a buffer");
        mapping_ = {static_cast<std::byte*>(mapped), frame_size};
    }

    /// Returns how many stale words a kernel reads from a new frame, with or without a wait before
    /// it.
    cl_uint stale_words(bool wait) {
        // One poll takes between a nanosecond and a microsecond, depending on the device, so
        // increase the holder's poll limit until it runs long enough.
        for (bool first = true; polls_ <= cl_ulong{1} << 36U; first = false, polls_ *= 4) {
            const Clock::time_point start = Clock::now();
            if (const std::optional<cl_uint> stale = attempt(wait))
                return *stale;
            // The first run may include compilation.
            if (!first && Clock::now() - start > 2s)
                break;
        }
        throw Unavailable("two kernels did not run at the same time");
    }

private:
    /// Returns nothing if the result is inconclusive: no data was stale, but the holder finished
    /// too early, and the runtime's flush at that point could be the reason.
    std::optional<cl_uint> attempt(bool wait) {
        cl_command_queue reader = session_.reader.get();
        // ROCm gives the first kernel after a read a system-scope acquire, which would hide stale
        // data. Run a dummy kernel to consume that acquire.
        session_.count_stale(frame_, round_, unread_, 1);
        check_command(cl::loader().clFinish(reader));

        const p2p::Mailbox box(mailbox_.page);
        start_holder(box);
        p2p::copy_to_mapping(mapping_, std::as_bytes(std::span<const cl_uint>(frame_of(++round_))));
        // A wait for 0 completes immediately, but it still flushes.
        if (wait)
            check_command(EXTENSION(session_, clEnqueueWaitSignalAMD)(reader, frame_.get(), 0, 0,
                                                                      nullptr, nullptr));
        session_.count_stale(frame_, round_, counter_);
        const cl_uint before = std::exchange(counted_, session_.read(counter_));

        box.post(1);
        check_command(cl::loader().clFinish(session_.second.get()));
        if (counted_ == before && box.reply() != 2)
            return std::nullopt;
        return counted_ - before;
    }

    /// Returns once the holder has read the frame.
    void start_holder(const p2p::Mailbox& box) {
        std::memset(mailbox_.page, 0, p2p::Mailbox::size);
        session_.context.set_arguments(hold_.get(), frame_.get(), cl_uint{frame_words},
                                       mailbox_.buffer.get(), polls_);
        cl_event event = nullptr;
        session_.context.launch(session_.second.get(), hold_.get(), 1, 0, {}, &event);
        const std::shared_ptr<_cl_event> owned(event, cl::loader().clReleaseEvent);
        check_command(cl::loader().clFlush(session_.second.get()));
        while (box.wait(1, 1ms) != p2p::WaitStatus::reached &&
               cl::status_of(cl::loader(), event) > CL_COMPLETE) {
        }
    }

    const Session& session_;
    Buffer frame_;
    Buffer counter_;
    Buffer unread_;
    Kernel hold_;
    Mailbox mailbox_;
    std::span<std::byte> mapping_;
    cl_uint round_ = 0;
    cl_uint counted_ = 0;
    cl_ulong polls_ = cl_ulong{1} << 18U;
};

} // namespace

std::string check_cache_flush(const Session& session, unsigned rounds) {
    if (!session.is_the_gpu)
        throw Unavailable("the kernels ran on a CPU");
    Trials trials(session);
    unsigned stale_controls = 0;
    for (unsigned round = 1; round <= rounds; ++round) {
        stale_controls += trials.stale_words(false) != 0 ? 1 : 0;
        if (const cl_uint stale = trials.stale_words(true); stale != 0)
            throw std::runtime_error("a kernel read " + std::to_string(stale) +
                                     " stale words despite the wait, in round " +
                                     std::to_string(round));
    }
    const std::string of_all = " of " + std::to_string(rounds) + " frames";
    if (stale_controls == 0)
        throw Unavailable("even without a wait, none" + of_all + " was stale");
    return "proven: " + std::to_string(stale_controls) + of_all +
           " were stale without a wait, and none with one";
}

} // namespace cli::selftest
