// SPDX-License-Identifier: MIT
// The OpenCL part of selftest. It uses the layer in the same way as an application.
#pragma once

#include "checks.hpp"
#include "support/opencl.hpp"

#include <CL/cl_amd_bus_addressable_memory.h>
#include <p2p/mailbox.hpp>
#include <p2p/stream_ring.hpp>

/// Looks up an extension function. For example: EXTENSION(session, clEnqueueWaitSignalAMD)(queue,
/// ...)
#define EXTENSION(session, function) reinterpret_cast<function##_fn>((session).extension(#function))

namespace cli::selftest {

using Buffer = std::shared_ptr<_cl_mem>;
using Kernel = std::shared_ptr<_cl_kernel>;
using Queue = std::shared_ptr<_cl_command_queue>;

struct Mailbox {
    Buffer buffer;
    void* page = nullptr;
};

inline void check_command(cl_int status) { cl::check(status, "run a command"); }

/// An OpenCL context on the GPU. If no runtime supports the GPU, it uses a CPU device, which can
/// compute on the mapped BAR.
class Session {
public:
    /// Throws Unavailable if there is no such device, or no layer.
    explicit Session(const Subject& subject);

    [[nodiscard]] void* extension(const char* name) const;
    /// Creates a buffer that contains one 32-bit word, initialised to 0.
    [[nodiscard]] Buffer counter() const;
    /// Throws Unavailable if a running kernel does not see host memory.
    [[nodiscard]] Mailbox mailbox() const;
    [[nodiscard]] Kernel kernel(const char* name) const {
        return context.kernel(program_.get(), name);
    }
    /// The device's name and driver version.
    [[nodiscard]] std::string describe() const;

    /// Enqueues a kernel on `reader`. The runtime chooses the group's size if that is 0.
    void launch(const Kernel& kernel, std::size_t items, std::size_t group = 0) const;
    /// Enqueues a kernel on `reader` that compares the frame's first `words` words with the pattern
    /// of `round`, and adds the number of mismatches to `counter`.
    void count_stale(const Buffer& frame, cl_uint round, const Buffer& counter,
                     std::size_t words = frame_words) const;
    /// Waits for the commands on `reader`, and returns the start of the buffer.
    [[nodiscard]] std::vector<cl_uint> read_words(const Buffer& buffer, std::size_t count) const;
    [[nodiscard]] cl_uint read(const Buffer& counter) const { return read_words(counter, 1)[0]; }

    const cl::Device device;
    const bool is_the_gpu;
    const std::shared_ptr<_cl_context> handle = create_context({device.handle});
    const cl::Context context{device.api, handle.get()};
    const Queue reader = context.queue(device.handle);
    const Queue second = context.queue(device.handle);

private:
    std::shared_ptr<_cl_program> program_;
    Kernel count_stale_;
};

/// Opens a ring of one slot on `reader`. Throws Unavailable if the GPU cannot wait as it is asked
/// to.
p2p::StreamRing open_ring(const Session& session, const Subject& subject, p2p::RingOptions options);

/// Checks that kernels queued behind a wait read the frames that a second queue sends.
std::string check_kernel_reads(const Session& session, unsigned rounds);
/// Checks that data is stale without the wait's flush, and fresh with it. Throws Unavailable if
/// this machine cannot show that.
std::string check_cache_flush(const Session& session, unsigned rounds);
/// Checks that the GPU waits for a stream ring's frames by itself. Throws Unavailable if it fails
/// the ring's trial, because applications then fall back to the host's wait.
std::string check_gpu_wait(const Session& session, const Subject& subject);

} // namespace cli::selftest
