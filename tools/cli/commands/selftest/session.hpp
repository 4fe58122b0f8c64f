// SPDX-License-Identifier: MIT
// The checks that selftest runs. Outside check_card(), the CPU takes the place of the card, and
// writes through the GPU's BAR. Each check returns a one-line summary if it passes, and throws if
// it fails. Those with kernels use the layer in the same way as an application.
#pragma once

#include "support/opencl.hpp"
#include "support/verify/settings.hpp"

#include <p2p/mailbox.hpp>
#include <p2p/stream_ring.hpp>

#include <CL/cl_amd_bus_addressable_memory.h>

/// Looks up an extension function. For example: EXTENSION(session, clEnqueueWaitSignalAMD)(queue,
/// ...)
#define EXTENSION(session, function) reinterpret_cast<function##_fn>((session).extension(#function))

namespace cli::selftest {

/// A frame is small enough to stay in a GPU's caches, so that a missing flush shows as stale data.
inline constexpr std::size_t frame_words = 65536;
inline constexpr std::size_t frame_size = frame_words * sizeof(std::uint32_t);

/// Thrown if this machine cannot run a check. The check is then reported as skipped.
struct Unavailable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Subject {
    const p2p::Peer& peer;
    const p2p::Gpu& gpu;
    p2p::Route route;
    unsigned rounds;
};

/// Returns the test pattern. Word i of round r is r * 0x9E3779B9 + i, which the GPU kernel also
/// computes.
std::vector<std::uint32_t> frame_of(std::uint32_t round);

std::string check_bytes(const p2p::Pin& pin);
std::string check_markers(const Subject& subject);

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
/// Checks that the GPU waits for a stream ring's frames by itself. Throws Unavailable if libp2p
/// refuses that wait, because applications can still use the host's.
std::string check_gpu_wait(const Session& session, const Subject& subject);

/// Runs one check, records its result, and returns whether it passed.
using Step =
    std::function<bool(const std::string& name, const std::function<std::string()>& check)>;
/// Runs the command twice more, under a waiting kernel. Without a session, it skips its checks.
void check_card(const Session* session, const Subject& rest, const verify::Settings& settings,
                const Step& step);

} // namespace cli::selftest
